// Matrix product with mma.sync and warps that only load. The grid is persistent: a block takes
// every gridDim-th tile, and its loaders run ahead into the next one while the others finish the
// last.
//
// Invariant: loaders and multipliers go through the same stages of the same tiles, and meet only at
//   the ring's barriers. A loader's copies arrive at `full` by themselves, when they have landed.
// Order:     as in mma.cu.
// Limits:    0 < k < 2^31; accesses of at least 4 bytes; sm_80 or later.
#include "families/matmul/kernels/cuda/async_loader.cuh"
#include "families/matmul/kernels/cuda/stage_ring.cuh"
#include "families/matmul/kernels/cuda/warp_tile.cuh"

using given::kLoaderWarps;  // that only load
using given::kStages;

constexpr int kLoaders = kLoaderWarps * kWarp;
constexpr u32 kStripsOffset = kStages * kStageBytes;
constexpr u32 kBarriersOffset = kStripsOffset + kTileWarps * kStripBytes;

ACCY_FN void load_tiles(const Args& args, Ring ring, u32 thread) {
  for (u32 tile = blockIdx.x; tile < args.tiles; tile += gridDim.x) {
    const TilePosition at = position_of_tile(args, tile);
    const Product product(args, at.batch);
    AsyncLoader<kLoaders> loader(args, product, at, thread);
#pragma unroll 1
    for (int left = product.k; left > 0; left -= kDepth) {
      ring.wait_until_empty();
      loader.fetch(ring.stage());
      asm volatile("cp.async.mbarrier.arrive.noinc.shared.b64 [%0];" ::"r"(ring.full()) : "memory");
      ring.advance();
    }
  }
  // PTX does not say that a thread's copies outlive it.
  asm volatile("cp.async.wait_all;" ::: "memory");
}

struct Pipeline {
  static constexpr bool kAlwaysReadable = false;

  Ring ring;

  ACCY_FN u32 acquire() const {
    ring.wait_until_full();
    return ring.stage();
  }
  ACCY_FN static void refill(int) {}
  ACCY_FN void release() {
    __syncwarp();
    ring.release();
    ring.advance();
  }
};

ACCY_KERNEL(kTileWarps* kWarp + kLoaders, 1) {
  Pipeline pipeline{{0, kBarriersOffset}};
  if (threadIdx.x == 0) pipeline.ring.initialize(kLoaders, kTileWarps);
  __syncthreads();

  // The shuffle tells the assembler that the warp stays together.
  const u32 warp = __shfl_sync(kAllLanes, threadIdx.x / kWarp, 0);
  if (warp >= kTileWarps) return load_tiles(args, pipeline.ring, threadIdx.x % kLoaders);
  static_assert(kTileWarps % kLoaderWarps == 0);

#pragma unroll 1
  for (u32 index = blockIdx.x; index < args.tiles; index += gridDim.x) {
    const TilePosition at = position_of_tile(args, index);
    WarpTile tile(warp);
    tile.accumulate(pipeline, ceil_div(u32(Product(args, at.batch).k), kDepth));
    tile.finish(args, at, kStripsOffset + warp * kStripBytes);
  }
}
