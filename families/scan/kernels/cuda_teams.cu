// Many rows, each taken tile after tile by a team of kLanes lanes: a warp, or part of one. Warps
// share nothing. Teams past the last row run along on an empty one, because their
// warp's shuffles need them.
#include "families/scan/kernels/cuda_tile.cuh"

constexpr int kTeams = kThreads / kLanes;

ACCY_KERNEL(kThreads) {
  const Index rows = args.rows.count();
  for (Index first = Index(blockIdx.x) * kTeams; first < rows; first += Index(gridDim.x) * kTeams) {
    if (first + threadIdx.x / kWarp * (kWarp / kLanes) >= rows) return;
    const Index index = first + threadIdx.x / kLanes;
    const Row row = row_at(args, lesser(index, rows - 1));
    Prefix carry;
    for (Index offset = 0; offset < args.length - args.origin; offset += Tile<kLanes>::kElements) {
      const Tile<kLanes> tile(args, row, index < rows ? args.length : 0, offset);
      tile.write(args, row, carry);
      carry = carry.then(tile.total());
      __syncwarp();
    }
  }
}
