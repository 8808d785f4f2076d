// Onesweep's first step: in one reading, counts every byte of the codes in each row, and finds the
// bits in which they differ. A block counts `args.stretch` keys in shared memory, then adds its
// counts to the row's. Those start at zero, and are numbered from `args.first_row`.
#include "families/sort/kernels/order.hpp"

using given::Count;                    // u32, or u64 for longer rows
using given::kThreads, given::kItems;  // of a block, and the keys that a thread loads at once

constexpr int kBuckets = 256;
constexpr int kCounters = sizeof(Bits) * kBuckets;

ACCY_KERNEL(kThreads) {
  __shared__ u32 counts[kCounters];
  for (int i = threadIdx.x; i < kCounters; i += kThreads) counts[i] = 0;
  __syncthreads();

  const Order order = order_of(args);
  const u32 row = blockIdx.x / u32(args.blocks_per_row);
  const Index begin = blockIdx.x % u32(args.blocks_per_row) * args.stretch;
  const int length = int(lesser(args.stretch, args.length - begin));
  const Bits* const row_keys = row_at(args, args.first_row + row).keys;
  const Bits* const keys = row_keys + begin;
  const Bits first = order.code(row_keys[0]);

  Bits varying = 0;
#pragma unroll 1
  for (int next = threadIdx.x; next < length; next += kThreads * kItems) {
    Bits batch[kItems];
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      if (next + i * kThreads < length) batch[i] = keys[next + i * kThreads];
    }
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      if (next + i * kThreads >= length) break;
      const Bits code = order.code(batch[i]);
      varying |= code ^ first;
#pragma unroll
      for (int digit = 0; digit < sizeof(Bits); ++digit) {
        atomicAdd(&counts[digit * kBuckets + u8(code >> 8 * digit)], 1u);
      }
    }
  }

  u32 varying_digits = 0;
#pragma unroll
  for (int digit = 0; digit < sizeof(Bits); ++digit) {
    varying_digits |= u32(__any_sync(kAllLanes, u8(varying >> 8 * digit)) != 0) << digit;
  }
  if (threadIdx.x % kWarp == 0) atomicOr(args.varying_digits + row, varying_digits);

  __syncthreads();
  for (int i = threadIdx.x; i < kCounters; i += kThreads) {
    if (counts[i] != 0) atomicAdd(args.histograms + Index(row) * kCounters + i, Count(counts[i]));
  }
}
