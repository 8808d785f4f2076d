// Finds each kept row's place in one pass. A warp takes kItems rounds of 32 neighbouring rows, and
// ranks the kept ones by ballot, so loads and stores are both coalesced. What precedes the block's
// tile comes from a decoupled look-back, as in a scan.
//
// Progress:  tiles are claimed from a counter, so a block waits only for blocks that have started.
// Needs:     `tickets` and `statuses` cleared; one block for each tile.
#pragma once

#include "families/common/kernels/cuda_status.cuh"

using given::Acc;       // counts rows; the look-back is given its sum as `combine`
using given::kItems;    // the rows of a thread
using given::kThreads;  // of a block

// Every thread of the block makes one, and then calls `place`.
class Tile {
 public:
  ACCY_FN explicit Tile(const Args& args) : statuses_(args.statuses) {
    __shared__ u32 ticket;
    if (threadIdx.x == 0) ticket = atomicAdd(args.tickets, 1U);
    __syncthreads();
    number_ = ticket;
  }

  // The thread's i-th.
  ACCY_FN Index row(int i) const {
    return (Index(number_) * kWarps + warp()) * (kItems * kWarp) + lane() + i * kWarp;
  }

  // Calls put(i, place) for each i where is_kept(i). One thread of the grid calls end(the count).
  template <class IsKept, class Put, class End>
  ACCY_FN void place(IsKept is_kept, Put put, End end) const {
    u32 kept[kItems];
    Acc count = 0;
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      kept[i] = __ballot_sync(kAllLanes, is_kept(i));
      count += __popc(kept[i]);
    }
    Index first = kept_before_warp(count, end);
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      if (kept[i] >> lane() & 1) put(i, first + __popc(kept[i] & ((1U << lane()) - 1)));
      first += __popc(kept[i]);
    }
  }

 private:
  static constexpr int kWarps = kThreads / kWarp;
  static constexpr u32 kBackoffNs = 40;

  ACCY_FN static int warp() { return threadIdx.x / kWarp; }
  ACCY_FN static int lane() { return threadIdx.x % kWarp; }

  template <class End>
  ACCY_FN Acc kept_before_warp(Acc kept_by_warp, End end) const {
    __shared__ Acc of_warps[kWarps];  // how many rows each keeps, and then how many precede it
    if (lane() == 0) of_warps[warp()] = kept_by_warp;
    __syncthreads();
    if (warp() == 0) {
      const Acc own = lane() < kWarps ? of_warps[lane()] : 0;
      const Acc through = scan_within<kWarps>(own, lane());
      const Acc total = __shfl_sync(kAllLanes, through, kWarps - 1);
      u64* const status = statuses_ + Index(number_) * kStatusWords;
      if (lane() == 0) publish(status, number_ == 0 ? kPrefix : kTotal, Status::of(total));
      const Acc before = number_ == 0 ? 0 : look_back({statuses_, kBackoffNs}, number_).value();
      if (lane() == 0 && number_ != 0) publish(status, kPrefix, Status::of(before + total));
      if (lane() == 0 && number_ == gridDim.x - 1) end(before + total);
      if (lane() < kWarps) of_warps[lane()] = before + through - own;
    }
    __syncthreads();
    return of_warps[warp()];
  }

  u64* statuses_;
  u32 number_;
};
