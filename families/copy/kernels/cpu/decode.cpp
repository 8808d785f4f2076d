// Decodes quantised weights, a run of neighbours at a time. Where out is not contiguous along the
// blocks, several runs meet on the stack, so that a transposed out is written in whole lines.
//
// Args: those of for_each_row, whose walks are over the runs' first weights in x and in out; and
// `step`, out's stride within a run.
#include "families/common/kernels/cpu_quantized.hpp"
#include "families/common/kernels/cpu_row.hpp"

using given::In, given::Out;
using given::kContiguous;  // whether `step` is 1
using given::kRun;         // the weights of a run

constexpr int kTileRuns = 16;

template <class Start>
ACCY_FN void decode_runs(const Args& args, Start start, Index /*row*/, Index count) {
  const Pointer<In> x = Pointer<In>{args.x} + start(0);
  Out* const out = args.out + start(1);
  const Index x_stride = args.plane.strides[0][1];
  const Index out_stride = args.plane.strides[1][1];
  if constexpr (kContiguous) {
#pragma nounroll
    for (Index i = 0; i < count; ++i) copy_row<false>(x + i * x_stride, out + i * out_stride, kRun);
  } else {
    for (Index first = 0; first < count; first += kTileRuns) {
      const Index runs = lesser<Index>(count - first, kTileRuns);
      Out tile[kTileRuns][kRun];
#pragma nounroll
      for (Index i = 0; i < runs; ++i) copy_row<false>(x + (first + i) * x_stride, tile[i], kRun);
#pragma nounroll
      for (int j = 0; j < kRun; ++j) {
#pragma clang loop vectorize(disable) unroll_count(4)
        for (Index i = 0; i < runs; ++i) out[(first + i) * out_stride + j * args.step] = tile[i][j];
      }
    }
  }
}

ACCY_KERNEL() {
  for_each_row<false>(host, args, [](const auto&... row) { decode_runs(row...); });
}
