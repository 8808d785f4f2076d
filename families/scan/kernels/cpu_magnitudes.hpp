// Whether some floats are all normal, or else all of one magnitude, such as zero or infinity.
#pragma once

#include "families/scan/kernels/run.hpp"

template <class V>
class Magnitudes {
 public:
  ACCY_FN explicit Magnitudes(V first) : least_(of(first)), most_(least_) {}

  ACCY_FN void add(V value) {
    least_ = __builtin_elementwise_min(least_, of(value));
    most_ = __builtin_elementwise_max(most_, of(value));
  }

  ACCY_FN bool of_one_kind() const {
    constexpr Bits kLeastNormal = Bits(1) << (sizeof(Acc) == 4 ? 23 : 52);
    constexpr Bits kInfinite = kHighest<Bits> - (kLeastNormal - 1);
    const auto mixed = ((least_ < kLeastNormal) | (most_ >= kInfinite)) & (least_ != most_);
    return __builtin_reduce_or(mixed) == 0;
  }

 private:
  using Bits = Lane<Mask<V>>;
  ACCY_FN static Mask<V> of(V value) { return bit_cast<Mask<V>>(value) & kHighest<Bits>; }

  Mask<V> least_, most_;
};
