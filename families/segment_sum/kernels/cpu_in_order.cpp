// Totals one column of a segment at a time, strictly in order.
#include "families/common/kernels/carry.hpp"
#include "families/segment_sum/kernels/cpu_segments.hpp"

ACCY_KERNEL() {
  total_segments(args, host, [](const Args& args, const In* x, Index rows, Out* out, Index) {
    auto total = Carry<Acc>::of(rows == 0 ? empty_total<Acc>() : cast<Acc>(*x));
#pragma clang loop vectorize(disable) unroll(disable)
    for (Index row = 1; row < rows; ++row) {
      total = total.then(cast<Acc>(x[row * args.x_row]));
      if (row % kChain == 0) total = total.settled();
    }
    *out = cast<Out>(total.value());
  });
}
