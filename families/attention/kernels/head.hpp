// One head of k and v, and the rows that attend to it, as the kernels of every device see them.
//
// The heads of q that share a head of k are stacked: row r is query r / members of member
// r % members. So they share each load of a key, and a later row never sees fewer keys.
//
// Args has the pointers q, k, v, out, lengths and e0, e1...; `scale`; `causal`, which is 0 or 1;
// `heads`, a walk over the batch and the heads of k; and `plane`, whose axes are the PlaneAxis.
#pragma once

#include "families/attention/kernels/constants.hpp"
#include "families/common/kernels/transcendental_f64.hpp"

using given::Acc;                            // of scores, weights and sums
using given::apply_score;                    // (x, args, place): lanes of Acc
using given::InQ, given::InK, given::InV;    // of the elements of q, k and v
using given::kHasLengths, given::kHasScore;  // whether the op has them
using given::Out;

using namespace accy::attention;
using transcendental::mul_add;

ACCY_FN Index extent(const Args& args, PlaneAxis axis) { return args.plane.sizes[axis]; }
ACCY_FN Index stride(const Args& args, int tensor, PlaneAxis axis) {
  return args.plane.strides[tensor][axis];
}
ACCY_FN Index stacked_rows(const Args& args) {
  return extent(args, kQuery) * extent(args, kMember);
}

struct Row {
  Index query;
  Index member;

  ACCY_FN static Row of(const Args& args, Index number) {
    const Index query = Index(u64(number) / u64(extent(args, kMember)));
    return {query, number - query * extent(args, kMember)};
  }
};

struct Head {
  decltype(Args::heads)::Offsets offsets;
  Index length;  // keys in use

  Head() = default;
  ACCY_FN Head(const Args& args, Index number)
      : offsets(args.heads.at(number)),
        length(kHasLengths ? Index(args.lengths[offsets[kLengths]]) : extent(args, kKey)) {}

  ACCY_FN bool is_valid(const Args& args) const { return u64(length) <= u64(extent(args, kKey)); }

  // How many keys a row sees. They are the first.
  ACCY_FN Index visible(const Args& args, Row row) const {
    return greater<Index>(length - args.causal * (extent(args, kQuery) - 1 - row.query), 0);
  }

  ACCY_FN Index offset(const Args& args, int tensor, Row row, Index key = 0) const {
    return offsets[tensor] + row.query * stride(args, tensor, kQuery) +
           row.member * stride(args, tensor, kMember) + key * stride(args, tensor, kKey);
  }
};

// The score of a key that is hidden. It adds nothing, whatever its value holds.
template <class V>
ACCY_FN V hidden() {
  return -transcendental::infinity<V>();
}

// Where a row's greatest score, its peak, starts. It is finite, so that hidden - peak is no NaN.
constexpr Acc kNoPeak = kSame<Acc, f32> ? -0x1.fffffep127 : -0x1.fffffffffffffp1023;

// The new peak. It passes over a NaN, which its weight then carries into the row's total.
template <class V>
ACCY_FN V raised(V peak, V score) {
  return select(score > peak, score, peak);
}

constexpr f32 kLog2E = 1.44269504F;

#ifdef __CUDA_ARCH__
ACCY_FN f32 power_of_two(f32 x) {
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}
#endif

// e^x for x <= 0. It is exactly 1 at 0, and in f32 is 0 from about -88 down.
template <class V>
ACCY_FN V weight_of(V x) {
  if constexpr (kSame<Lane<V>, f64>) {
    return transcendental::exp(x);
  } else {
#ifdef __CUDA_ARCH__
    return power_of_two(x * kLog2E);
#else
    // Adding this rounds to an integer, and leaves it in the last bits with an exponent's bias.
    constexpr f32 kShifter = 0x1.8p23F + 127;
    x = transcendental::at_least(x, -88.0F);
    const V shifted = mul_add(x, kLog2E, kShifter);
    const V near_one =  // a minimax fit of 2^t for t within +-0.5, to 1.1e-7
        transcendental::polynomial(mul_add(x, kLog2E, kShifter - shifted), 1.0F, 0.693147F,
                                   0.24022242F, 0.055507336F, 0.009671513F, 1.3264727e-3F);
    return near_one * bit_cast<V>(bit_cast<Like<u32, V>>(shifted) << 23);
#endif
  }
}

// A row's result, from its weighted sum of values and the total of the weights.
template <class V>
ACCY_FN V normalized(V sum, Lane<V> total) {
  return total == 0 ? splat<V>(0) : sum / total;
}
