// Rows of a times quantised weights, by dot products of bytes: weights.hpp with each run of a as
// integers times one step. The integers have kDigits digits in base 254, each from -127 to 127.
// Their dots with the codes are exact, and so is taking the bias out.
//
// One digit is round_to_i8. Three hold a run's largest values whole, and the rest to the same last
// place. What that leaves out, and what the offset's term can cancel, is bounded beside each sum.
// The bound is almost always far below f32's own, and where it is not the sum is made again.
#include "families/matmul/kernels/cpu/byte_dots.hpp"
#include "families/matmul/kernels/cpu/pieces.hpp"
#include "families/matmul/kernels/cpu/weights.hpp"

using given::InB, given::kTileRows;
using given::kDigits;  // 1 or 3

constexpr bool kBounds = kDigits > 1;
constexpr int kBase = 254;
// The digits share one sum if i32 holds it, as it does for q4_0. Else the top one has its own.
constexpr int kLevels = kDigits == 1 || (!InB::kHasOffset && InB::kBias <= 8) ? 1 : 2;
// Codes keep their bias if the machine's dots take them as they are.
constexpr int kTakenBias = InB::kTop > 127 && !kDotsTakeU8 ? InB::kBias : 0;

struct DigitRun {
  using Values = Vec<f32, kRun>;

  i32 quads[kDigits][kRun / 4];       // the top digit first
  i32 unbias[kGroupsInRun][kLevels];  // what takes the codes' bias out of the dots
  f32 slack[kGroupsInRun];            // the error, as a multiple of a group's largest weight
  f32 step;
  f32 total;  // of the values, for an offset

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
    // A subnormal step rounds up, so that no quotient passes 127.
    if constexpr (kDigits == 1) return largest / 127 + 0x1p-149F;
    // A power of two, which loses nothing. Three digits reach just short of 2^23.
    const u32 exponent = bit_cast<u32>(largest * 1.021F) & 0x7f800000U;
    return bit_cast<f32>(greater(exponent, 23U << 23)) * 0x1p-22F;
  }

  template <class T, int N>
  ACCY_FN static T group_sum(Vec<T, N> lanes, int part) {
    if constexpr (N == 2) {
      return lanes[0] + lanes[1];
    } else if constexpr (N > InB::kGroup) {
      return group_sum(part == 0 ? lanes.lo : lanes.hi, part);
    } else {
      return group_sum(lanes.lo + lanes.hi, part);
    }
  }
};

static_assert(sizeof(DigitRun) <= (kDigits + 1) * kRun);

class Digits {
 public:
  using Run = DigitRun;
  // With three digits, only those that share bytes: a long loop is slow on a core that is shared.
  static constexpr int kRunsAtOnce = kTileRows > 1 ? 1
                                                   : lesser(kRunsInBlock, kGroupsInRun > 1 ? 4
                                                                          : kDigits > 1    ? 2
                                                                                           : 8);
  static constexpr bool kFetchesAhead = kTileRows == 1;

  ACCY_FN static int height(Index rows) { return kTileRows == 1 ? 1 : int(rows); }

  ACCY_FN void add(const Group& group, int part, const Run* runs, int height, Sums* sums) {
    Ints dots[kLevels];
    if constexpr (kTileRows == 1) {
      constexpr int kPieces = InB::kGroup / kPiece;
      Ints pieces[kLevels][4];
#pragma unroll
      for (int row = 0; row < 4; ++row) {
        Words codes[kPieces];
#pragma unroll
        for (int i = 0; i < kPieces; ++i) codes[i] = adapted(piece_codes(group, i, row));
        multiply(dots, codes, [&](int digit, int i) {
          return load_for_pieces(runs->quads[digit] + part * Group::kQuads + 4 * i);
        });
#pragma unroll
        for (int level = 0; level < kLevels; ++level) pieces[level][row] = dots[level];
      }
#pragma unroll
      for (int level = 0; level < kLevels; ++level) dots[level] = piece_sums(pieces[level]);
      add_scaled(dots, group, part, *runs, 0, sums);
    } else {
      Words codes[Group::kQuads];
#pragma unroll
      for (int i = 0; i < Group::kQuads; ++i) codes[i] = adapted(group.codes(i));
      int row = 0;
#pragma nounroll
      do {
        multiply(dots, codes, [&](int digit, int i) {
          return splat<Ints>(runs[row].quads[digit][part * Group::kQuads + i]);
        });
        add_scaled(dots, group, part, runs[row], row, sums);
      } while (++row < height);
    }
  }

  ACCY_FN void conclude(Sums* totals, int height) const {
    for (int row = 0; kBounds && row < height; ++row) {
      totals[row] = select(errors_[row] * Group::kLargest <= sizes_[row] * kMostError, totals[row],
                           splat<Sums>(__builtin_nanf("")));
    }
  }

 private:
  // Of the groups' sums' magnitudes, which total no more than the terms' do.
  static constexpr f32 kMostError = 0x1p-16F;

  ACCY_FN static Words adapted(Words codes) {
    return kTakenBias == 0 ? codes : signed_codes<InB>(codes);
  }

  // `load(digit, i)` gives the digits that meet codes[i].
  template <int Count, class Load>
  ACCY_FN static void multiply(Ints (&dots)[kLevels], const Words (&codes)[Count], Load load) {
    const auto times = [&]<int Factor>(int digit) __attribute__((always_inline)) {
      Ints digits[Count];
#pragma unroll
      for (int i = 0; i < Count; ++i) digits[i] = load(digit, i);
      return byte_dots<-kTakenBias, InB::kTop - kTakenBias, Factor>(codes, digits);
    };
    constexpr int kTopFactor = kDigits > 1 && kLevels == 1 ? kBase * kBase : 1;
    dots[0] = times.template operator()<kTopFactor>(0);
    if constexpr (kDigits > 1) {
      const Ints lower = times.template operator()<kBase>(1) + times.template operator()<1>(2);
      dots[kLevels - 1] = kLevels == 1 ? dots[0] + lower : lower;
    }
  }

  ACCY_FN void add_scaled(const Ints (&dots)[kLevels], const Group& group, int part, const Run& a,
                          int row, Sums* sums) {
    const auto unbiased = [&](int level) {
      return convert<f32>(dots[level] + (kTakenBias == InB::kBias ? 0 : a.unbias[part][level]));
    };
    Sums dot = unbiased(0);
    if constexpr (kLevels > 1) dot = multiply_add(dot, Sums(kBase * kBase), unbiased(1));
    const Sums step = splat<Sums>(a.step);
    if constexpr (!kBounds) {
      sums[row] = multiply_add(dot * group.scale, step, sums[row]);
      if (InB::kHasOffset) sums[row] = multiply_add(group.offset, splat<Sums>(a.total), sums[row]);
    } else {
      Sums sum = dot * group.scale * step;
      if (InB::kHasOffset) sum = multiply_add(group.offset, splat<Sums>(a.total), sum);
      sums[row] += sum;
      sizes_[row] += __builtin_elementwise_abs(sum);
      errors_[row] = multiply_add(group.reach(), splat<Sums>(a.slack[part]), errors_[row]);
    }
  }

  Sums sizes_[kTileRows] = {};
  Sums errors_[kTileRows] = {};
};

ACCY_KERNEL() { multiply_weights<Digits>(args, host); }
