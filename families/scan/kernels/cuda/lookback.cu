// Scans in one pass, by decoupled look-back (Merrill and Garland, 2016). A block claims a tile and
// publishes its total. It joins the totals of earlier tiles, nearest first, until it meets a
// finished prefix; then it publishes its own prefix and writes its results.
//
// Progress:  tiles are claimed from a counter, so a block waits only for blocks that have started.
// Needs:     the counter and the statuses cleared; one block for each tile.
// Order:     the look-back's depth differs between runs, so an operator that rounds needs kInOrder.
// Sums:      their levels are a thread's elements, the lanes, the warps, and the tiles under a
//            Carry. An f32 term is rounded at most 32 + 32 + 8 + 32 times.
#include "families/common/kernels/cuda_status.cuh"
#include "families/scan/kernels/cuda/block.cuh"

using given::kInOrder;  // whether earlier tiles are always joined first to last

// Left to choose, ptxas spills to squeeze the smaller tiles into 32 registers.
ACCY_KERNEL(kThreads, kThreads < 256 || kPacks < 8 ? 1 : 0) {
  __shared__ Pack<u32, 2> claimed;
  if (threadIdx.x == 0) {
    const u32 ticket = atomicAdd(args.tickets, 1U);
    claimed = {{ticket / u32(args.tiles_per_row), ticket % u32(args.tiles_per_row)}};
  }
  __syncthreads();
  const u32 row = claimed[0];
  const u32 tile = claimed[1];
  u64* const row_statuses = args.statuses + row * args.tiles_per_row * kStatusWords;
  u64* const status = row_statuses + Index(tile) * kStatusWords;

  scan_block_tile<true>(args, row_at(args, row), Index(tile) * kBlockElements, [&](Total total) {
    // Nothing before a restart matters to later tiles.
    const bool finished = tile == 0 || (kSegmented && total.restarts != 0);
    if (threadIdx.x == 0) publish(status, finished ? kPrefix : kTotal, Status::of(total.value));
    if (tile == 0) return no_lead().then(LongPrefix{});
    const RowStatuses earlier{row_statuses, u32(args.backoff_ns)};
    const Status before = kInOrder ? look_back_in_order(earlier, tile) : look_back(earlier, tile);
    if (threadIdx.x == 0 && !finished) publish(status, kPrefix, before.then(total.value));
    return no_lead().then(LongPrefix{before, 0, false});
  });
}
