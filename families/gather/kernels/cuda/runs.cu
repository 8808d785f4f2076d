// Encodes runs in one pass, as a compaction of the heads. Each element is loaded a second time by
// its neighbour, from the cache.
//
// Args: x's elements lie `x_step` apart.
#include "families/gather/kernels/cuda/ranking.cuh"
#include "families/gather/kernels/runs.hpp"

ACCY_KERNEL(kThreads, 2) {
  const Tile tile(args);
  const Bits* const x = reinterpret_cast<const Bits*>(args.x);
  Bits items[kItems] = {};
  u32 heads = 0;
#pragma unroll
  for (int i = 0; i < kItems; ++i) {
    const Index position = tile.row(i);
    if (position >= args.length) break;
    items[i] = x[position * args.x_step];
    const Bits previous = x[greater<Index>(position - 1, 0) * args.x_step];
    heads |= u32(position == 0 || differ(previous, items[i])) << i;
  }
  tile.place([&](int i) { return heads >> i & 1; },
             [&](int i, Index run) { write_run(args, run, bit_cast<In>(items[i]), tile.row(i)); },
             [&](Index runs) { write_end(args, runs); });
}
