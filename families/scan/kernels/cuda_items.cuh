// What one thread does with N consecutive elements of a row. Bit i of a mask stands for item i.
#pragma once

#include "families/common/kernels/cuda_pack.cuh"
#include "families/scan/kernels/run.hpp"

using Total = Run<Acc>;

// How much of a row remains from position `first`, up to `most`.
ACCY_FN int remaining(Index length, Index first, int most) {
  return int(lesser<Index>(greater<Index>(length - first, 0), most));
}

template <int N>
ACCY_FN u32 first_items(int count) {
  static_assert(N < 32);
  return (1U << lesser(greater(count, 0), N)) - 1;
}

// Those of the `wanted` items at which a segment starts.
template <int N>
ACCY_FN u32 read_heads(const u8* head, Index step, u32 wanted) {
  u32 restarts = 0;
  if constexpr (kSegmented) {
#pragma unroll
    for (int i = 0; i < N; ++i, head += step) {
      const u8 flag = wanted >> i & 1 ? *head : 0;
      restarts |= u32(flag != 0) << i;
    }
  }
  return restarts;
}

template <int N>
ACCY_FN Total total_of(const Pack<In, N>& items, u32 restarts) {
  Acc total = cast<Acc>(items[0]);
#pragma unroll
  for (int i = 1; i < N; ++i) {
    const Acc item = cast<Acc>(items[i]);
    total = restarts >> i & 1 ? item : combine(total, item);
  }
  return {total, kSegmented && restarts != 0};
}

// Carries `total` through the items. It may hold anything where they restart.
template <int N>
ACCY_FN Pack<Out, N> scan_items(const Pack<In, N>& items, u32 restarts, Acc& total) {
  Pack<Out, N> results;
#pragma unroll
  for (int i = 0; i < N; ++i) {
    const bool restart = restarts >> i & 1;
    const Acc before = total;
    const Acc item = cast<Acc>(items[i]);
    total = restart ? item : combine(total, item);
    results[i] = cast<Out>(kExclusive ? exclusive(before, restart) : total);
  }
  return results;
}

// An element at a time, for any step. Absent items read as zeros.
template <int N>
ACCY_FN Pack<In, N> gather(const In* x, Index step, u32 present) {
  Pack<In, N> items{};
#pragma unroll
  for (int i = 0; i < N; ++i, x += step) {
    if (present >> i & 1) items[i] = *x;
  }
  return items;
}
template <int N>
ACCY_FN void scatter(Out* out, Index step, u32 present, const Pack<Out, N>& results) {
#pragma unroll
  for (int i = 0; i < N; ++i, out += step) {
    if (present >> i & 1) *out = results[i];
  }
}
