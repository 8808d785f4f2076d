// A running total that stays accurate at any length.
//
// Each addition to an f32 sum can be off by 2^-24 of that sum, and with equal terms all lean one
// way. So a floating sum is kept as high + low. Terms join `low`, and after at most kChain of them
// the carry is settled: `high` becomes the rounded sum, and `low` what the rounding lost (Knuth's
// two-sum). Each term then takes part in at most kChain roundings, however many follow it.
//
// Settling never changes value(), and value() only rises with `low`. Scans rely on both.
// For any other operator, `low` is the total and `high` is unused.
#pragma once

#include "families/common/kernels/element.hpp"

using given::combine;    // (earlier, later): the operator
using given::kFloatSum;  // whether it adds floats

// An error of 1e-5 is 167 such roundings, and no kernel nests more than fit in that.
#ifdef __CUDA_ARCH__
constexpr int kChain = 32;
#else
constexpr int kChain = 64;
#endif

// For a floating sum, the term that changes no bit of another, not even of -0.
template <class V>
ACCY_FN V no_term() {
  if constexpr (kFloatSum) {
    return -V{};
  } else {
    return V{};
  }
}

// What a rounded sum lost, from its excess over the true one. That is NaN if the sum is not finite.
template <class V>
ACCY_FN V shortfall(V excess) {
  if constexpr (kIsComplex<V>) {
    return {shortfall(excess.re), shortfall(excess.im)};
  } else {
    return select(excess == excess, -excess, no_term<V>());
  }
}

template <class V>
struct Carry {
  V low;
  V high;

  ACCY_FN static Carry of(V first) { return {first, no_term<V>()}; }

  ACCY_FN Carry then(V later) const { return {combine(low, later), high}; }

  ACCY_FN V value() const {
    if constexpr (kFloatSum) {
      return combine(high, low);
    } else {
      return low;
    }
  }

  ACCY_FN Carry settled() const {
    if constexpr (kFloatSum) {
      const V sum = value();
      const V from_low = sum - high;
      return {shortfall(((sum - from_low) - high) + (from_low - low)), sum};
    } else {
      return *this;
    }
  }
};
