// Values times quantised weights, by dot products of bytes. Each run of values becomes integers
// times one step. The integers have kDigits digits in base 254, each from -127 to 127.
// Their dots with the codes are exact, and so is taking the bias out.
//
// One digit is round_to_i8. Three hold a run's largest values whole, and the rest to the same last
// place. What that leaves out, and what the offset's term can cancel, is bounded beside each sum.
// The bound is almost always far below f32's own, and where it is not the sum is made again.
#pragma once

#include "families/matmul/kernels/cpu/byte_dots.hpp"
#include "families/matmul/kernels/cpu/pieces.hpp"
#include "families/matmul/kernels/cpu/weights.hpp"

using given::InB;
using given::kDigits;  // 1 or 3

constexpr bool kBounds = kDigits > 1;
constexpr int kBase = 254;
// The digits share one sum if i32 holds it, as it does for q4_0. Else the top one has its own.
constexpr int kLevels = kDigits == 1 || (!InB::kHasOffset && InB::kBias <= 8) ? 1 : 2;
// Codes keep their bias if the machine's dots take them as they are.
constexpr int kTakenBias = InB::kTop > 127 && !kDotsTakeU8 ? InB::kBias : 0;

// The sum of the lanes, by halves.
template <class T, int N>
ACCY_FN T lane_sum(Vec<T, N> lanes) {
  if constexpr (N == 2) {
    return lanes[0] + lanes[1];
  } else {
    return lane_sum(lanes.lo + lanes.hi);
  }
}

struct DigitRun {
  using Values = Vec<f32, kRun>;

  i32 quads[kDigits][kRun / 4];       // the top digit first
  i32 unbias[kGroupsInRun][kLevels];  // what takes the codes' bias out of the dots
  f32 slack[kGroupsInRun];            // the error, as a multiple of a group's largest weight
  f32 step;
  f32 total;  // of the values, for an offset

  DigitRun() = default;
  ACCY_FN explicit DigitRun(Values values) : unbias{}, step(step_for(values)) {
    i32 whole = 0;
    f32 unit = step * (kDigits > 1 ? kBase * kBase : 1);
#pragma unroll
    for (int digit = 0; digit < kDigits; ++digit, unit /= kBase) {
      Values quotients = kBounds ? values * (1 / unit) : values / unit;
      if (digit > 0) quotients = __builtin_elementwise_min(quotients, Values(127));
      if (digit > 0) quotients = __builtin_elementwise_max(quotients, Values(-127));
      // The addition rounds to an integer, and leaves it in the low bits.
      constexpr f32 kShifter = 0x1.8p23F;
      const auto digits = bit_cast<Vec<i32, kRun>>(quotients + kShifter) - bit_cast<i32>(kShifter);
      store(reinterpret_cast<i8*>(quads[digit]), convert<i8>(digits));
      values -= convert<f32>(digits) * unit;
      whole *= kBase;
#pragma unroll
      for (int part = 0; part < kGroupsInRun; ++part) {
        const i32 sum = group_sum(digits, part);
        i32& level = unbias[part][lesser(digit, kLevels - 1)];
        level = level * kBase + sum * (kTakenBias - InB::kBias);
        whole += sum;
      }
    }
    total = InB::kHasOffset ? step * f32(whole) : 0;
#pragma unroll
    for (int part = 0; kBounds && part < kGroupsInRun; ++part) {
      slack[part] =
          group_sum(__builtin_elementwise_abs(values), part) + __builtin_fabsf(total) * 0x1p-22F;
    }
  }

 private:
  // NaN or an infinity makes it one too, and so every sum.
  ACCY_FN static f32 step_for(Values values) {
    const auto magnitudes = bit_cast<Vec<u32, kRun>>(values) & 0x7fffffffU;
    const f32 largest = bit_cast<f32>(__builtin_reduce_max(magnitudes));
    // Any step serves for zeros, and some cores are slow to multiply by a subnormal one.
    if (largest == 0) return 1;
    // A subnormal step rounds up, so that no quotient passes 127.
    if constexpr (kDigits == 1) return largest / 127 + 0x1p-149F;
    // A power of two, which loses nothing. Three digits reach just short of 2^23.
    const u32 exponent = bit_cast<u32>(largest * 1.021F) & 0x7f800000U;
    return bit_cast<f32>(greater(exponent, 23U << 23)) * 0x1p-22F;
  }

  template <class T>
  ACCY_FN static T group_sum(Vec<T, kRun> lanes, int part) {
    return kGroupsInRun == 1 ? lane_sum(lanes) : lane_sum(part == 0 ? lanes.lo : lanes.hi);
  }
};

static_assert(sizeof(DigitRun) <= (kDigits + 1) * kRun);

// What goes with the digits of each lane's group.
struct RunLanes {
  Ints unbias[kLevels];
  Reals slack;
  Reals step;
  Reals total;

  RunLanes() = default;
  // The same group in every lane.
  ACCY_FN RunLanes(const DigitRun& run, int part)
      : slack(kBounds ? run.slack[part] : 0), step(run.step), total(run.total) {
#pragma unroll
    for (int level = 0; level < kLevels; ++level) unbias[level] = run.unbias[part][level];
  }

  ACCY_FN void set(int lane, const DigitRun& run, int part) {
#pragma unroll
    for (int level = 0; level < kLevels; ++level) unbias[level][lane] = run.unbias[part][level];
    slack[lane] = kBounds ? run.slack[part] : 0;
    step[lane] = run.step;
    total[lane] = run.total;
  }
};

// Codes as the dots take them.
ACCY_FN Words adapted(Words codes) { return kTakenBias == 0 ? codes : signed_codes<InB>(codes); }

// The dot of each lane's group with its digits.
struct GroupDots {
  Ints levels[kLevels];

  // Of a digit, within its level.
  ACCY_FN static i32 worth(int digit) {
    if (digit == 0) return kDigits > 1 && kLevels == 1 ? kBase * kBase : 1;
    return digit == 1 ? kBase : 1;
  }

  // `codes(quad, vector)` and `digits(digit, quad)` give the pieces from that quad on.
  template <int Piece, class Codes, class Load>
  ACCY_FN static GroupDots of(Codes codes, Load digits) {
    using Dots = DotSum<-kTakenBias, InB::kTop - kTakenBias>;
    Dots dots[Piece][kDigits];
#pragma unroll
    for (int i = 0; i < Piece * kDigits; ++i) {
      dots[i / kDigits][i % kDigits] = Dots(worth(i % kDigits));
    }
#pragma unroll
    for (int i = 0; i < Group::kQuads / Piece; ++i) {
      // Nibbles of the same bytes follow each other.
      const int quad = kRunsInBlock == 1 ? i / 2 * Piece + i % 2 * 4 : i * Piece;
      Words left[Piece];
#pragma unroll
      for (int vector = 0; vector < Piece; ++vector) left[vector] = codes(quad, vector);
#pragma unroll
      for (int digit = 0; digit < kDigits; ++digit) {
        const Ints right = digits(digit, quad);
#pragma unroll
        for (int vector = 0; vector < Piece; ++vector) dots[vector][digit].add(left[vector], right);
      }
    }
    Ints pieces[kLevels][Piece] = {};
#pragma unroll
    for (int vector = 0; vector < Piece; ++vector) {
#pragma unroll
      for (int digit = 0; digit < kDigits; ++digit) {
        pieces[lesser(digit, kLevels - 1)][vector] += dots[vector][digit].total();
      }
    }
    GroupDots sums;
#pragma unroll
    for (int level = 0; level < kLevels; ++level) sums.levels[level] = piece_sums(pieces[level]);
    return sums;
  }

  // In steps, and with the codes less their bias.
  ACCY_FN Reals unbiased(const RunLanes& a) const {
    const auto level = [&](int i) {
      return convert<f32>(kTakenBias == InB::kBias ? levels[i] : levels[i] + a.unbias[i]);
    };
    if constexpr (kLevels == 1) return level(0);
    return multiply_add(level(0), Reals(kBase * kBase), level(kLevels - 1));
  }
};

// Kept beside a sum of groups, to tell whether it is accurate enough.
class ErrorBound {
 public:
  // Adds a group to the sum.
  ACCY_FN void add(Reals& sum, const GroupDots& dots, const Scaling<InB>& b, const RunLanes& a) {
    const Reals steps = dots.unbiased(a) * b.scale;
    Reals term = kBounds ? steps * a.step : multiply_add(steps, a.step, sum);
    if (InB::kHasOffset) term = multiply_add(b.offset, a.total, term);
    sum = kBounds ? sum + term : term;
    if constexpr (kBounds) {
      size_ += __builtin_elementwise_abs(term);
      error_ = multiply_add(b.reach(), a.slack, error_);
    }
  }

  // Negative or NaN where the sum may be too far out. When sums are added, so are their margins.
  ACCY_FN Reals margin() const { return size_ * kMostError - error_ * Scaling<InB>::kLargest; }

 private:
  // Of the groups' sums' magnitudes, which total no more than the terms' do.
  static constexpr f32 kMostError = 0x1p-16F;

  Reals size_ = 0.0F;
  Reals error_ = 0.0F;
};

// The sum, or NaN to have it made again.
template <class V>
ACCY_FN V vouched_for(V sum, V margin) {
  return kBounds ? select(margin >= 0.0F, sum, splat<V>(__builtin_nanf(""))) : sum;
}
