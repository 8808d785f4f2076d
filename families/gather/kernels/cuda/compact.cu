// Compacts in one pass. A warp takes kItems rounds of 32 neighbouring rows, and ranks the kept ones
// by ballot, so loads and stores are both coalesced. What precedes the block's tile comes from
// a decoupled look-back, as in a scan.
//
// Progress:  tiles are claimed from a counter, so a block waits only for blocks that have started.
// Needs:     the counter and the statuses cleared; one block for each tile.
#include "families/common/kernels/cuda_status.cuh"
#include "families/gather/kernels/mask.hpp"

using given::Acc;   // counts rows; the look-back is given its sum as `combine`
using given::Flag;  // the mask's type
using given::In, given::Out;
using given::kItems;    // the rows of a thread
using given::kLists;    // whether it writes the kept rows' numbers, and not their elements
using given::kThreads;  // of a block

constexpr int kWarps = kThreads / kWarp;
constexpr u32 kBackoffNs = 40;

ACCY_KERNEL(kThreads) {
  __shared__ u32 ticket;
  __shared__ Acc of_warps[kWarps];  // how many rows each keeps, and then how many precede it
  if (threadIdx.x == 0) ticket = atomicAdd(args.tickets, 1U);
  __syncthreads();
  const u32 tile = ticket;
  const int warp = threadIdx.x / kWarp;
  const int lane = threadIdx.x % kWarp;
  const Index first = (Index(tile) * kWarps + warp) * (kItems * kWarp) + lane;

  // Elements are loaded whether kept or not, so that they need not wait for their flags.
  Flag flags[kItems] = {};
  In items[kItems] = {};
#pragma unroll
  for (int i = 0; i < kItems; ++i) {
    const Index row = first + i * kWarp;
    if (row >= args.rows) break;
    flags[i] = args.mask[row * args.mask_row];
    if (!kLists) items[i] = args.x[row * args.x_row];
  }
  u32 kept[kItems];
  Acc count = 0;
#pragma unroll
  for (int i = 0; i < kItems; ++i) {
    kept[i] = __ballot_sync(kAllLanes, is_kept(flags[i]));
    count += __popc(kept[i]);
  }
  if (lane == 0) of_warps[warp] = count;
  __syncthreads();

  if (warp == 0) {
    const Acc own = lane < kWarps ? of_warps[lane] : 0;
    const Acc through = scan_within<kWarps>(own, lane);
    const Acc total = __shfl_sync(kAllLanes, through, kWarps - 1);
    u64* const status = args.statuses + Index(tile) * kStatusWords;
    if (lane == 0) publish(status, tile == 0 ? kPrefix : kTotal, Status::of(total));
    const Acc before = tile == 0 ? 0 : look_back({args.statuses, kBackoffNs}, tile).value();
    if (lane == 0 && tile != 0) publish(status, kPrefix, Status::of(before + total));
    if (lane == 0 && tile == gridDim.x - 1) write_count(args, before + total);
    if (lane < kWarps) of_warps[lane] = before + through - own;
  }
  __syncthreads();

  Index place = of_warps[warp];
#pragma unroll
  for (int i = 0; i < kItems; ++i) {
    if (kept[i] >> lane & 1) {
      args.out[(place + __popc(kept[i] & ((1U << lane) - 1))) * args.out_row] =
          kLists ? cast<Out>(first + i * kWarp) : cast<Out>(items[i]);
    }
    place += __popc(kept[i]);
  }
}
