// With the k-th code settled, writes the keys below it and then the first that equal it, each kind
// in the order of their indices. The spans' tables say where a block's keys go, so none waits.
#include "families/sort/kernels/cuda/topk_radix.cuh"

using given::kBlocksPerUnit;  // the launch bound: blocks on a multiprocessor

// Where the next key of each kind goes.
struct Ranks {
  u64 lower;
  u64 tie;

  // A tile's counts share a word.
  static ACCY_FN u32 count(bool is_lower, bool is_tie) { return is_lower | u32(is_tie) << 16; }
  ACCY_FN Ranks after(u32 counts) const {
    return {lower + (counts & 0xffff), tie + (counts >> 16)};
  }
};

ACCY_FN Ranks first_ranks(const Span& span, u32 last_byte) {
  __shared__ Ranks of_warp[kWarps];
  Ranks earlier{};
#pragma unroll 1
  for (u32 back = threadIdx.x + 1; back <= span.number; back += kThreads) {
    const u32* const entry = span.table - Index(back) * (kBuckets + 1) + last_byte;
    earlier = {earlier.lower + entry[0], earlier.tie + (entry[1] - entry[0])};
  }
  earlier = {sum_of_warp(earlier.lower), sum_of_warp(earlier.tie)};
  if (threadIdx.x % kWarp == 0) of_warp[threadIdx.x / kWarp] = earlier;
  __syncthreads();
  Ranks ranks{0, span.row_tables[(sizeof(Bits) - 1) * kBuckets + last_byte]};
#pragma unroll
  for (const Ranks each : of_warp) ranks = {ranks.lower + each.lower, ranks.tie + each.tie};
  return ranks;
}

ACCY_KERNEL(kThreads, kBlocksPerUnit) {
  __shared__ u32 warp_counts[2][kWarps];  // tiles take turns, which saves a barrier
  const Order order = order_of(args);
  const Span span(args);
  const Bits limit = span.settled_code(sizeof(Bits), args.k);
  const int lane = threadIdx.x % kWarp;
  const int warp = threadIdx.x / kWarp;
  Ranks of_tile = first_ranks(span, u8(limit));

#pragma unroll 1
  for (int tile = 0; tile < span.length; tile += kTile) {
    const int first = tile + warp * kWarp * kItems + lane;
    const Bits* const keys = span.row.keys + span.begin + first;
    u32 kinds = 0;  // Ranks::count of item i, shifted by i
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      const bool present = i * kWarp < span.length - first;
      const Bits code = order.code(present ? keys[i * kWarp] : Bits(0));
      kinds |= Ranks::count(present && code < limit, present && code == limit) << i;
    }
    const u32 mine = sum_of_warp(__popc(kinds & 0xffff) | __popc(kinds >> 16) << 16);
    u32(&counts)[kWarps] = warp_counts[tile / kTile % 2];
    if (lane == 0) counts[warp] = mine;
    __syncthreads();
    u32 before = 0;
    u32 all = 0;
#pragma unroll
    for (int other = 0; other < kWarps; ++other) {
      if (other == warp) before = all;
      all += counts[other];
    }

    if (mine != 0) {
#pragma unroll 1
      for (int i = 0; i < kItems; ++i, kinds >>= 1) {
        const u32 lowers = __ballot_sync(kAllLanes, kinds & 1);
        const u32 ties = __ballot_sync(kAllLanes, kinds >> 16 & 1);
        const auto counted = [&](u32 lanes) {
          return before + (__popc(lowers & lanes) | __popc(ties & lanes) << 16);
        };
        const Ranks ranks = of_tile.after(counted((1u << lane) - 1));
        const Index rank = kinds & 1 ? ranks.lower : kinds >> 16 & 1 ? ranks.tie : args.k;
        const Index position = span.begin + first + i * kWarp;
        if (rank < args.k) write_result(args, span.row, rank, position, Value(position));
        before = counted(kAllLanes);
      }
    }
    of_tile = of_tile.after(all);
  }
}
