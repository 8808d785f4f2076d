// A scan across the lanes of a warp. Acc and combine(a, b) are defined before it.
#pragma once

// The inclusive scan of each lane's value and those of the `reach` lanes before it.
template <int Lanes>
ACCY_FN Acc scan_within(Acc value, int reach) {
#pragma unroll
  for (int distance = 1; distance < Lanes; distance *= 2) {
    const Acc earlier = __shfl_up_sync(kAllLanes, value, distance);
    if (distance <= reach) value = combine(earlier, value);
  }
  return value;
}
