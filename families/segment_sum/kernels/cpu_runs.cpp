// Totals one column of a segment at a time, in groups.
//
// Needs: an associative operator on real totals, other than a floating product.
#include "families/common/kernels/cpu_reduce_run.hpp"
#include "families/segment_sum/kernels/cpu_segments.hpp"

using given::kContiguous;  // whether x is, along its first axis

ACCY_KERNEL() {
  total_segments(args, host, [](const Args& args, const In* x, Index rows, Out* out, Index) {
    *out =
        cast<Out>(rows == 0 ? empty_total<Acc>() : total_of_run<kContiguous>(x, args.x_row, rows));
  });
}
