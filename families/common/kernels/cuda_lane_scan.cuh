// A scan across the lanes of a warp.
#pragma once

#include "families/common/kernels/carry.hpp"
#include "families/common/kernels/cuda_partial.cuh"

// The inclusive scan of each lane's value and those of the `reach` lanes before it, in its team of
// Lanes. A floating sum takes them one by one, so that its results never fall.
template <int Lanes>
ACCY_FN Partial scan_within(Partial value, int reach) {
  if constexpr (kFloatSum) {
    const int lane = threadIdx.x % Lanes;
    Partial total = no_term<Partial>();
#pragma unroll
    for (int from = 0; from < Lanes; ++from) {
      const Partial term = shuffle(value, from, Lanes);
      if (u32(lane - from) <= u32(reach)) total = combine(total, term);
    }
    return total;
  } else {
#pragma unroll
    for (int distance = 1; distance < Lanes; distance *= 2) {
      const Partial earlier = shuffle_up(value, distance);
      if (distance <= reach) value = combine(earlier, value);
    }
    return value;
  }
}
