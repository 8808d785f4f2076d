// A block takes one of a row's `args.spans` spans, tile after tile, with the total in its first
// warp.
//
// Where a row has several spans this runs twice. The first launch, without kWrite, leaves each
// span's total in `totals`. In the second, a block starts from the totals of the spans before its
// own. No block waits for another, and the order of joins follows from the sizes alone.
//
// The levels of a floating sum are a thread's elements, the lanes, the warps, the tiles under a
// Carry, the spans of a share, and the shares. An f32 term is rounded at most 124 times.
#include "families/scan/kernels/cuda/block.cuh"

using given::kWrite;  // whether this launch writes results, or only totals

// What the first `count` totals, fewer than 1,024, put before the next. Each lane of a warp takes a
// share of 32, in order.
ACCY_FN Lead<2> join_totals(const Total* totals, int count) {
  if (count == 0) return no_lead().then(Prefix{}).then(Prefix{});
  const int first = threadIdx.x * kWarp;
  Prefix mine;
#pragma unroll 4
  for (int i = first; i < lesser(count, first + kWarp); ++i) mine = mine.then(totals[i]);
  const int last = count / kWarp;
  const Partial shares = shuffle(scan_lanes<kWarp>(mine.run).before.value, last);
  const Total in_share{shuffle(mine.run.value, last),
                       kSegmented && __shfl_sync(kAllLanes, int(mine.run.restarts), last)};
  return no_lead().then(Prefix{{shares, 0}, last == 0}).then(Prefix{in_share, count % kWarp == 0});
}

// Left to choose, ptxas sometimes spills to fit one more block.
ACCY_KERNEL(kThreads, 1) {
  // Nothing follows a row's last span, so it needs no total.
  const Index per_row = kWrite ? args.spans : args.spans - 1;
  for (Index task = blockIdx.x; task < args.rows.count() * per_row; task += gridDim.x) {
    const Row row = row_at(args, task / per_row);
    const int span = task % per_row;
    Total* const totals = static_cast<Total*>(args.totals) + task / per_row * args.spans;

    const Lead<2> before_span = join_totals(totals, kWrite && threadIdx.x < kWarp ? span : 0);
    LongPrefix carry;
    const Index end = lesser((span + 1) * args.span_length, args.length - args.origin);
    for (Index offset = span * args.span_length; offset < end; offset += kBlockElements) {
      scan_block_tile<kWrite>(args, row, offset, [&](Total total) {
        const auto before = before_span.then(carry);
        carry = carry.then(total);
        return before;
      });
      if (kWrite) __syncwarp();
    }
    if (!kWrite && threadIdx.x == 0) totals[span] = carry.total();
  }
}
