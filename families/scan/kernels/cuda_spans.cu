// A block takes a span of a row, tile after tile, carrying the total in its first warp.
//
// Where a row has several spans this runs twice. The first launch, without kWrite, leaves each
// span's total in `totals`. In the second, a block starts from the totals of the spans before its
// own. No block waits for another, and the order of joins follows from the sizes alone.
#include "families/scan/kernels/cuda_block.cuh"

// The join of `count` totals, by one warp: each lane takes an equal share, in order.
ACCY_FN Prefix join_totals(const Total* totals, int count) {
  if (count == 0) return {};
  const int share = ceil_div(count, kWarp);
  const int first = threadIdx.x * share;
  Prefix mine;
#pragma unroll 4
  for (int i = first; i < lesser(count, first + share); ++i) mine = mine.then(totals[i]);
  const Prefix earlier{scan_lanes<kWarp>(mine.run).before, threadIdx.x == 0};
  const Acc all = __shfl_sync(kAllLanes, earlier.then(mine.run).run.value, (count - 1) / share);
  return {{all, 0}, false};
}

ACCY_KERNEL(kThreads) {
  // Nothing follows a row's last span, so it needs no total.
  const Index per_row = kWrite ? args.spans : args.spans - 1;
  for (Index task = blockIdx.x; task < args.rows.count() * per_row; task += gridDim.x) {
    const Row row = row_at(args, task / per_row);
    const int span = task % per_row;
    Total* const totals = static_cast<Total*>(args.totals) + task / per_row * args.spans;

    Prefix carry;
    if (kWrite && threadIdx.x < kWarp) carry = join_totals(totals, span);
    const Index end = lesser((span + 1) * args.span_length, args.length - args.origin);
    for (Index offset = span * args.span_length; offset < end; offset += kBlockElements) {
      scan_block_tile<kWrite>(args, row, offset, [&](Total total) {
        const Prefix before = carry;
        carry = carry.then(total);
        return before;
      });
      if (kWrite) __syncwarp();
    }
    if (!kWrite && threadIdx.x == 0) totals[span] = carry.run;
  }
}
