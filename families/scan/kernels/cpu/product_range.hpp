// Tells whether a floating product's results, formed in groups, are the loop's up to rounding.
//
// A group's product is the ratio of two results. So none has overflowed, vanished or lost its
// digits while the results are normal, and stay in half the range of exponents. After a product
// that is not normal, they must keep its magnitude.
#pragma once

#include "families/scan/kernels/cpu/block.hpp"

template <class T>
class ProductRange {
  using Bits = Unsigned<sizeof(T)>;

 public:
  ProductRange() = default;
  // The range around a product.
  ACCY_FN explicit ProductRange(T product) {
    constexpr Bits kMagnitude = ~Bits(0) >> 1;
    constexpr Bits kLeastNormal = Bits(1) << (sizeof(T) == 4 ? 23 : 52);
    constexpr Bits kInfinite = kMagnitude - (kLeastNormal - 1);
    constexpr Bits kHalf = kMagnitude / 2 + 1;
    const Bits magnitude = bit_cast<Bits>(product) & kMagnitude;
    const bool normal = magnitude >= kLeastNormal && magnitude < kInfinite;
    const Bits below = greater(magnitude, kLeastNormal + kHalf / 2) - kHalf / 2;
    least_ = normal ? lesser(below, kInfinite - kHalf) : magnitude;
    outside_ = normal ? kHalf : kMagnitude;
  }

  // What admits() needs of some results. Those of several vectors may be joined by `|`.
  template <int N>
  ACCY_FN auto offsets(Vec<T, N> results) const {
    return bit_cast<Vec<Bits, N>>(results) - first<N>(least_);
  }

  template <int N>
  ACCY_FN bool admits(Vec<Bits, N> offsets) const {
    return __builtin_reduce_or(offsets & first<N>(outside_)) == 0;
  }

 private:
  template <int N>
  ACCY_FN static Vec<Bits, N> first(Vec<Bits, kWidth> lanes) {
    if constexpr (N == kWidth) {
      return lanes;
    } else {
      return lanes[0];
    }
  }

  Vec<Bits, kWidth> least_;    // the bits of the range's least magnitude
  Vec<Bits, kWidth> outside_;  // those that no offset from it may have
};
