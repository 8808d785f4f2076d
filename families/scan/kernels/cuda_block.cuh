// A block's tile: each warp holds one Tile, in order.
#pragma once

#include "families/scan/kernels/cuda_tile.cuh"

using WarpTile = Tile<kWarp>;
constexpr int kWarps = kThreads / kWarp;
constexpr int kBlockElements = kWarps * WarpTile::kElements;

// Scans the block's tile at `offset` past the row's origin. The first warp alone calls
// before_block(the tile's total), which returns what precedes the tile.
//
// Between calls that write, each warp must meet. The block need not: each array here is read before
// the barrier that precedes its next write.
template <bool Write, class BeforeBlock>
ACCY_FN void scan_block_tile(const Args& args, const Row& row, Index offset,
                             BeforeBlock before_block) {
  __shared__ Total warp_totals[kWarps];
  __shared__ Acc before_warp[kWarps];
  const int warp = threadIdx.x / kWarp;
  const int lane = threadIdx.x % kWarp;

  const WarpTile tile(args, row, args.length, offset + warp * WarpTile::kElements);
  if (lane == 0) warp_totals[warp] = tile.total();
  __syncthreads();
  if (warp == 0) {
    const LaneScan scan = scan_lanes<kWarps>(warp_totals[lane % kWarps]);
    const Prefix before = before_block(scan.all);
    if (Write && lane < kWarps) {
      before_warp[lane] = (lane == 0 ? before : before.then(scan.before)).run.value;
    }
  }
  __syncthreads();
  if constexpr (Write) tile.write(args, row, {{before_warp[warp], 0}, offset == 0 && warp == 0});
}
