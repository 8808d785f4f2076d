// Joins within a group of elements, whose total a loop would never form.
#pragma once

#include "families/common/kernels/carry.hpp"

// A group's floating product can be subnormal where the running product is not, and has then lost
// digits. So it is made to vanish, which leaves the total to the loop of cpu_loop.hpp.
template <class V>
ACCY_FN V combine_in_group(V earlier, V later) {
  const V total = combine(earlier, later);
  if constexpr (kFloatProduct) {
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
