// A block sorts a whole row of up to kTile keys in shared memory, by radix from the lowest byte up.
// In a stable sort each key takes its first position along, and values are fetched once, at the
// end. A row is read completely before any of it is written, so it may be sorted in place.
#include "families/sort/kernels/cuda/rank.cuh"

using given::kSharedBytes, given::kBlocksPerUnit;  // of a block, and its launch bound

struct Shared {
  TileRanks ranks;
  Bits keys[kTile];
  u16 origins[kStable ? kTile : 1];
};
static_assert(sizeof(Shared) <= kSharedBytes);

ACCY_KERNEL(kThreads, kBlocksPerUnit) {
  Shared& shared = *dynamic_shared<Shared>();
  const Order order = order_of(args);
  const Row row = row_at(args, blockIdx.x);
  const int length = int(args.length);
  // A shorter row gives every thread fewer items, rather than some warps none.
  const int items = ceil_div(length, kThreads);
  const int first = threadIdx.x / kWarp * kWarp * items + threadIdx.x % kWarp;
  const int end = lesser(length, first + items * kWarp);

  Bits keys[kItems];
  u32 origins[kItems];
#pragma unroll
  for (int i = 0; i < kItems; ++i) {
    const int position = first + i * kWarp;
    keys[i] = position < end ? row.keys[position] : order.last_key();
    origins[i] = position;
  }

#pragma unroll 1
  for (int shift = 0; shift < kKeyBits; shift += 8) {
    TileRanks::Ticket tickets[kItems];
    shared.ranks.start();
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      if (i == items) break;
      tickets[i] = shared.ranks.count(digit_of(order, keys[i], shift));
    }
    // These barriers also keep the writes below from the previous pass's reads.
    shared.ranks.scan(shared.ranks.total());
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      if (i == items) break;
      const u32 place = shared.ranks.place(tickets[i]);
      shared.keys[place] = keys[i];
      if (kStable) shared.origins[place] = u16(origins[i]);
    }
    __syncthreads();
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      if (i == items) break;
      const int position = first + i * kWarp;
      keys[i] = shared.keys[position];
      if (kStable) origins[i] = shared.origins[position];
    }
  }

  Value values[kItems];
#pragma unroll
  for (int i = 0; i < kItems; ++i) {
    const int position = first + i * kWarp;
    if (position >= end) continue;
    if (!kIndices) row.keys_out[position] = keys[i];
    values[i] = kValues ? row.values[origins[i]] : Value(origins[i]);
  }
  if (kValues) __syncthreads();
#pragma unroll
  for (int i = 0; i < kItems; ++i) {
    if (kStable && first + i * kWarp < end) row.values_out[first + i * kWarp] = values[i];
  }
}
