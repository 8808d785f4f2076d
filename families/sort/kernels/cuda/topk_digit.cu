// Fills the table for the byte after the `args.settled` ones. Tables start at zero.
#include "families/sort/kernels/cuda/topk_radix.cuh"

using given::kBlocksPerUnit;  // the launch bound: blocks on a multiprocessor

ACCY_KERNEL(kThreads, kBlocksPerUnit) {
  __shared__ u32 counts[kBuckets];
  __shared__ u32 warp_totals[kWarps];
  __shared__ u32 all_below;
  counts[threadIdx.x] = 0;
  if (threadIdx.x == 0) all_below = 0;
  if (args.settled == 0) __syncthreads();  // else settled_code has one

  const Order order = order_of(args);
  const Span span(args);
  const Bits floor = span.settled_code(int(args.settled), args.k);
  const int shift = kKeyBits - 8 - 8 * int(args.settled);
  u32 below = 0;
#pragma unroll 1
  for (int first = threadIdx.x; first < span.length; first += kTile) {
    const Bits* const from = span.row.keys + span.begin + first;
    Bits keys[kItems];
#pragma unroll
    for (int i = 0; i < kItems; ++i)
      keys[i] = i * kThreads < span.length - first ? from[i * kThreads] : 0;
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      if (i * kThreads >= span.length - first) break;
      const Bits code = order.code(keys[i]);
      const Bits byte = Bits(code - floor) >> shift;
      below += code < floor;
      if (code >= floor && byte <= kBuckets - 1) atomicAdd(&counts[byte], 1u);
    }
  }
  below = sum_of_warp(below);
  if (threadIdx.x % kWarp == 0) atomicAdd(&all_below, below);
  __syncthreads();

  const u32 count = counts[threadIdx.x];
  const u32 entry = all_below + scan_buckets(count, warp_totals);
  atomicAdd(span.row_tables + args.settled * kBuckets + threadIdx.x, u64(entry));
  if (shift > 0) return;
  span.table[threadIdx.x] = entry;
  if (threadIdx.x == kBuckets - 1) span.table[kBuckets] = entry + count;
}
