// Totals within a team: Lanes neighbouring lanes of a warp.
#pragma once

#include "families/common/kernels/cuda_partial.cuh"

// The total, in order, of the team's first `count` lanes, in its first. Every lane of the warp must
// take part.
template <int Lanes>
ACCY_FN Partial total_of_team(Partial value, int count = Lanes) {
  const int lane = threadIdx.x % Lanes;
#pragma unroll
  for (int distance = 1; distance < Lanes; distance *= 2) {
    const Partial later = shuffle_down(value, distance);
    if (lane + distance < count) value = combine(value, later);
  }
  return value;
}

// How many of `most` things remain, if `left` may be negative or large.
ACCY_FN int clamped(Index left, int most) {
  return int(lesser<Index>(greater<Index>(left, 0), most));
}
