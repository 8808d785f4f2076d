// Many rows, each taken tile after tile by a team of kLanes lanes: a warp, or part of one. Warps
// share nothing. Teams past the last row run along on an empty one, because their warp's shuffles
// need them.
//
// The levels of a floating sum are a lane's elements, the lanes, and the tiles under a Carry.
#include "families/scan/kernels/cuda/tile.cuh"

using given::kLanes;  // of a team

constexpr int kTeams = kThreads / kLanes;

// Left to choose, ptxas sometimes spills to fit one more block.
ACCY_KERNEL(kThreads, 1) {
  const Index rows = args.rows.count();
  for (Index first = Index(blockIdx.x) * kTeams; first < rows; first += Index(gridDim.x) * kTeams) {
    if (first + threadIdx.x / kWarp * (kWarp / kLanes) >= rows) return;
    const Index index = first + threadIdx.x / kLanes;
    const Row row = row_at(args, lesser(index, rows - 1));
    LongPrefix carry;
    for (Index offset = 0; offset < args.length - args.origin; offset += Tile<kLanes>::kElements) {
      const Tile<kLanes> tile(args, row, index < rows ? args.length : 0, offset);
      const LaneScan lanes = scan_lanes<kLanes>(tile.own_total());
      const Prefix in_tile{lanes.before, threadIdx.x % kLanes == 0};
      tile.write(args, row, no_lead().then(carry).then(in_tile));
      carry = carry.then(lanes.all);
      __syncwarp();
    }
  }
}
