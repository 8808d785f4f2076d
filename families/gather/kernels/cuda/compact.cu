// Compacts in one pass: loads a tile of flags and elements, ranks the kept ones, and stores them.
#include "families/gather/kernels/cuda/ranking.cuh"
#include "families/gather/kernels/mask.hpp"

using given::In, given::Out;
using given::kLists;  // whether it writes the kept rows' numbers, and not their elements

ACCY_KERNEL(kThreads) {
  const Tile tile(args);
  // Elements are loaded whether kept or not, so that they need not wait for their flags.
  Flag flags[kItems] = {};
  In items[kItems] = {};
#pragma unroll
  for (int i = 0; i < kItems; ++i) {
    if (tile.row(i) >= args.rows) break;
    flags[i] = args.mask[tile.row(i) * args.mask_row];
    if (!kLists) items[i] = args.x[tile.row(i) * args.x_row];
  }
  tile.place([&](int i) { return is_kept(flags[i]); },
             [&](int i, Index place) {
               args.out[place * args.out_row] =
                   kLists ? cast<Out>(tile.row(i)) : cast<Out>(items[i]);
             },
             [&](Index count) { write_count(args, count); });
}
