// Matrix product on tensor cores, with mma.sync. A team of warps owns a kRows x kColumns tile of c.
// All of them load: while they multiply one stage, the next kStages - 1 are on their way. A team is
// a block, or for tiny matrices one of a block's kTeams warps.
//
// Invariant: one barrier a stage suffices. Ahead of it each thread has read all of the current
//   stage and seen its own copies into the next one land, so after it the next may be read and the
//   current refilled. After the last, nothing is in flight. One more barrier ends the warps'
//   reading ahead, and then the stages' memory serves the epilogue.
// Order:     each element is summed in order of steps, whatever the tile, layout and alignment.
// Limits:    0 < k < 2^31; one team for each tile.
#include "families/matmul/kernels/cuda/async_loader.cuh"
#include "families/matmul/kernels/cuda/warp_tile.cuh"

using given::kResidentBlocks;  // that a multiprocessor should hold
using given::kStages;          // in shared memory at once
using given::kSteps;
using given::kTeams;  // tiles at work in a block

constexpr int kTeamThreads = kTileWarps * kWarp;
constexpr u32 kTeamBytes = greater<u32>(kStages * kStageBytes, kTileWarps* kStripBytes);
static_assert(kTeams == 1 || kTileWarps == 1);

ACCY_FN void sync_team() { kTileWarps == 1 ? __syncwarp() : __syncthreads(); }

class Pipeline {
 public:
  static constexpr bool kAlwaysReadable = true;

  ACCY_FN Pipeline(const AsyncLoader<kTeamThreads>& loader, u32 first, int stages)
      : loader_(loader), first_(first), unfetched_(stages) {
#pragma unroll 1
    for (int stage = 0; stage < kStages - 1; ++stage) {
      if (unfetched_ > 0) loader_.fetch(first_ + written_);
      commit();
      written_ += kStageBytes;
    }
    wait();
  }

  ACCY_FN u32 acquire() const { return first_ + read_; }
  ACCY_FN void refill(int part) {
    loader_.fetch<kSteps - 1>(first_ + written_, part, unfetched_ > 0);
  }
  ACCY_FN void release() {
    commit();
    wait();
    written_ = read_;
    read_ = read_ == (kStages - 1) * kStageBytes ? 0 : read_ + kStageBytes;
  }

 private:
  ACCY_FN void commit() {
    if (unfetched_-- > 0) loader_.put(first_ + written_);
    if constexpr (AsyncLoader<kTeamThreads>::kAsync)
      asm volatile("cp.async.commit_group;" ::: "memory");
  }

  ACCY_FN static void wait() {
    if constexpr (AsyncLoader<kTeamThreads>::kAsync) {
      asm volatile("cp.async.wait_group %0;" ::"n"(kStages - 2) : "memory");
    }
    sync_team();
  }

  AsyncLoader<kTeamThreads> loader_;
  u32 first_;
  int unfetched_;
  u32 read_ = 0;
  u32 written_ = 0;
};

ACCY_KERNEL(kTeams* kTeamThreads, kResidentBlocks) {
  const u32 team = kTeams == 1 ? 0 : threadIdx.x / kTeamThreads;
  const u32 thread = threadIdx.x % kTeamThreads;
  if (kTeams > 1 && blockIdx.x * kTeams + team >= args.tiles) return;

  const TilePosition at = position_of_tile(args, blockIdx.x * kTeams + team);
  const Product product(args, at.batch);
  const int stages = ceil_div(u32(product.k), kDepth);
  Pipeline pipeline({args, product, at, thread}, team * kTeamBytes, stages);
  WarpTile tile(thread / kWarp);
  tile.accumulate(pipeline, stages);
  sync_team();
  tile.finish(args, position_of_tile(args, fresh_block_index() * kTeams + team),
              team * kTeamBytes + thread / kWarp * kStripBytes);
}
