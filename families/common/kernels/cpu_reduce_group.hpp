// Joins within a group of elements: a subtotal, which a plain loop would never form.
#pragma once

#include "families/common/kernels/carry.hpp"

using given::Acc;                       // the type of totals
using given::combine, given::identity;  // the operator, as (earlier, later), and its identity<V>()
using given::kCommutative;              // whether elements may be reordered
using given::kFloatSum, given::kFloatProduct;  // whether the operator adds or multiplies floats

// A group's floating product can be subnormal where the running product is not, and has then lost
// digits. So it becomes zero, which tells the kernel to form the total again by a plain loop.
// Complex totals are never formed in groups.
template <class V>
ACCY_FN V combine_in_group(V earlier, V later) {
  const V total = combine(earlier, later);
  if constexpr (kFloatProduct && !kIsComplex<V>) {
    const V least_normal = splat<V>(sizeof(Acc) == 4 ? __FLT_MIN__ : __DBL_MIN__);
    const V zero = __builtin_elementwise_copysign(splat<V>(0), total);
    return select(__builtin_elementwise_abs(total) < least_normal, zero, total);
  } else {
    return total;
  }
}

ACCY_FN Carry<Acc> extend_group(Carry<Acc> group, Acc later) {
  return {combine_in_group(group.low, later), group.high};
}
