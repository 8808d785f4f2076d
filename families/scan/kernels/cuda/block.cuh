// A block's tile: each warp holds one Tile, in order.
#pragma once

#include "families/scan/kernels/cuda/tile.cuh"

using WarpTile = Tile<kWarp>;
constexpr int kWarps = kThreads / kWarp;
constexpr int kBlockElements = kWarps * WarpTile::kElements;

// Both ways to find what precedes a thread in its warp have three steps, with barriers between:
// the constructor, the first warp's call of warp_total(), and before().

// Each warp scans its own lanes.
class ShuffledLanes {
 public:
  ACCY_FN explicit ShuffledLanes(Total mine) : scan_(scan_lanes<kWarp>(mine)) {
    if (threadIdx.x % kWarp == 0) totals()[threadIdx.x / kWarp] = scan_.all;
  }
  ACCY_FN Total warp_total() const { return totals()[threadIdx.x % kWarps]; }
  ACCY_FN Prefix before() const { return {scan_.before, threadIdx.x % kWarp == 0}; }

 private:
  static ACCY_FN Total* totals() {
    __shared__ Total of_warps[kWarps];
    return of_warps;
  }

  LaneScan scan_;
};

// A floating sum takes the lanes one by one. So a lane of the first warp does that for each warp,
// which costs the block the instructions of one chain.
class ChainedLanes {
 public:
  ACCY_FN explicit ChainedLanes(Total mine)
      : restarts_(kSegmented ? __ballot_sync(kAllLanes, mine.restarts != 0) : 0) {
    own() = mine.value;
    if (kSegmented && threadIdx.x % kWarp == 0) of_warp(threadIdx.x / kWarp).restarts = restarts_;
  }

  ACCY_FN Total warp_total() const {
    Total total{no_term<Partial>(), 0};
    if (threadIdx.x < kWarps) {
      Chain& chain = of_warp(threadIdx.x);
      const u32 restarts = kSegmented ? chain.restarts : 0;
#pragma unroll
      for (int p = 0; p < kWarp / kPerPack; ++p) {
        Pack<Partial, kPerPack> pack = chain.packs[p];
#pragma unroll
        for (int i = 0; i < kPerPack; ++i) {
          const Total lane{pack[i], Mask<Partial>(restarts >> (p * kPerPack + i) & 1)};
          pack[i] = total.value;
          total = join(total, lane);
        }
        chain.packs[p] = pack;
      }
    }
    const int warp = threadIdx.x % kWarps;
    return {shuffle(total.value, warp), kSegmented && __shfl_sync(kAllLanes, total.restarts, warp)};
  }

  ACCY_FN Prefix before() const {
    return {{own(), (restarts_ & ((1U << threadIdx.x % kWarp) - 1)) != 0}, false};
  }

 private:
  static constexpr int kPerPack = ceil_div(16, sizeof(Partial));
  // The last member also puts the chains in different banks.
  struct Chain {
    Pack<Partial, kPerPack> packs[kWarp / kPerPack];
    u32 restarts;
  };

  static ACCY_FN Chain& of_warp(int warp) {
    __shared__ Chain chains[kWarps];
    return chains[warp];
  }
  static ACCY_FN Partial& own() {
    return reinterpret_cast<Partial*>(of_warp(threadIdx.x / kWarp).packs)[threadIdx.x % kWarp];
  }

  u32 restarts_;
};

// Scans the block's tile at `offset` past the row's origin. The first warp alone calls
// before_block(the tile's total), which returns the Lead of the tile.
//
// Between calls that write, each warp must synchronise. The block need not: each array here is read
// before the barrier that precedes its next write, or by the thread that writes it.
template <bool Write, class BeforeBlock>
ACCY_FN void scan_block_tile(const Args& args, const Row& row, Index offset,
                             BeforeBlock before_block) {
  __shared__ decltype(before_block(Total{}).then(Prefix{})) before_warp[kWarps];
  const int warp = threadIdx.x / kWarp;
  const int lane = threadIdx.x % kWarp;

  const WarpTile tile(args, row, args.length, offset + warp * WarpTile::kElements);
  const If<kFloatSum, ChainedLanes, ShuffledLanes> lanes(tile.own_total());
  __syncthreads();
  if (warp == 0) {
    const LaneScan scan = scan_lanes<kWarps>(lanes.warp_total());
    const auto before = before_block(scan.all);
    if (Write && lane < kWarps) before_warp[lane] = before.then(Prefix{scan.before, lane == 0});
  }
  __syncthreads();
  if constexpr (Write) tile.write(args, row, before_warp[warp].then(lanes.before()));
}
