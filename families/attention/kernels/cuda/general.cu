// Attention for any count of features, with a warp for each row and each 32 * kHeld features of v.
//
// The warp takes 32 keys at a time. Each lane scores one, and then adds all their values to its own
// features. The running sums are in f64.
//
// Limits: rows share no loads, and keys are not split.
#include "families/attention/kernels/cuda/place.cuh"

using given::kHeld;     // features of v in a lane
using given::kThreads;  // of a block

ACCY_FN void attend(const Args& args, const Head& head, Row row, Index first_feature, int lane) {
  const InQ* const q = args.q + head.offset(args, kQ, row);
  const Index visible = head.visible(args, row);
  Acc peak = kNoPeak;
  f64 total = 0;
  f64 sums[kHeld] = {};
  for (Index first = 0; first < visible; first += kWarp) {
    Acc score = hidden<Acc>();
    if (const Index key = first + lane; key < visible) {
      const InK* const k = args.k + head.offset(args, kK, {}, key);
      Acc dot = 0;
      for (Index f = 0; f < args.features; ++f) {
        dot = fma(cast<Acc>(q[f * stride(args, kQ, kFeature)]),
                  cast<Acc>(k[f * stride(args, kK, kFeature)]), dot);
      }
      score = Place{args, head, row, key}.score(dot);
    }
    const Acc top = peak_across<kWarp>(raised(peak, score));
    const Acc weight = weight_of(score - top);
    const f64 decay = top == peak ? 1 : weight_of(f64(peak) - top);
    peak = top;
    total = total * decay + weight;

    Acc chains[kHeld] = {};
    for (u32 keys = __ballot_sync(kAllLanes, score != hidden<Acc>()); keys != 0; keys &= keys - 1) {
      const int key = __ffs(keys) - 1;
      const Acc share = __shfl_sync(kAllLanes, weight, key);
      const InV* const v = args.v + head.offset(args, kV, {}, first + key);
#pragma unroll
      for (int i = 0; i < kHeld; ++i) {
        const Index f = lesser(first_feature + i * kWarp, extent(args, kFeature) - 1);
        chains[i] = fma(cast<Acc>(v[f * stride(args, kV, kFeature)]), share, chains[i]);
      }
    }
#pragma unroll
    for (int i = 0; i < kHeld; ++i) sums[i] = sums[i] * decay + chains[i];
  }

  total = sum_across<kWarp>(total);
  Out* const out = args.out + head.offset(args, kOut, row);
#pragma unroll
  for (int i = 0; i < kHeld; ++i) {
    if (const Index f = first_feature + i * kWarp; f < extent(args, kFeature)) {
      out[f * stride(args, kOut, kFeature)] = cast<Out>(normalized(sums[i], total));
    }
  }
}

ACCY_KERNEL(kThreads, 1) {
  const int lane = threadIdx.x % kWarp;
  const Index parts = ceil_div(extent(args, kFeature), kHeld * kWarp);
  const Index rows = stacked_rows(args);
  for (Index warp = (Index(blockIdx.x) * kThreads + threadIdx.x) / kWarp;
       warp < args.heads.count() * rows * parts; warp += Index(gridDim.x) * (kThreads / kWarp)) {
    attend(args, checked_head(args, warp / parts / rows), Row::of(args, warp / parts % rows),
           warp % parts * kHeld * kWarp + lane, lane);
  }
}
