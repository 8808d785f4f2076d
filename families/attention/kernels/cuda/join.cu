// Finishes rows from their Partials, with a warp for each row and each 32 features. The lanes weigh
// 32 slices at a time, and each then adds those to its feature, in order.
#include "families/attention/kernels/cuda/partial.cuh"

using given::kThreads;  // of a block

ACCY_FN void join(const Args& args, Index number, Index feature, int lane) {
  const Head head = checked_head(args, number / stacked_rows(args));
  const int slices = Slices(args, head).count;
  const Partial partial(args, number, 0);
  f64 top = hidden<f64>();
  for (int slice = lane; slice < slices; slice += kWarp) top = fmax(top, partial.tally[slice].peak);
  top = peak_across<kWarp>(top);

  const Index features = extent(args, kFeature);
  const Wide* sums = partial.sums + lesser(feature, features - 1);
  f64 total = 0;
  Wide sum = 0;
  for (int first = 0; first < slices; first += kWarp) {
    const Tally tally = first + lane < slices ? partial.tally[first + lane] : Tally{top, 0};
    const Wide share = tally.share_under(top);
    total += share * tally.total;
#pragma unroll 8
    for (int i = 0; i < lesser(slices - first, kWarp); ++i, sums += features) {
      sum = fma(__shfl_sync(kAllLanes, share, i), *sums, sum);
    }
  }
  total = sum_across<kWarp>(total);
  if (feature >= features) return;
  const Row row = Row::of(args, number % stacked_rows(args));
  args.out[head.offset(args, kOut, row) + feature * stride(args, kOut, kFeature)] =
      cast<Out>(normalized(sum, Wide(total)));
}

ACCY_KERNEL(kThreads, 1) {
  const int lane = threadIdx.x % kWarp;
  const Index parts = ceil_div(extent(args, kFeature), kWarp);
  for (Index warp = (Index(blockIdx.x) * kThreads + threadIdx.x) / kWarp;
       warp < args.heads.count() * stacked_rows(args) * parts;
       warp += Index(gridDim.x) * (kThreads / kWarp)) {
    join(args, warp / parts, warp % parts * kWarp + lane, lane);
  }
}
