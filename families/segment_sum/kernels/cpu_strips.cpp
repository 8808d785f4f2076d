// Totals a strip of neighbouring columns at a time, with one in each vector lane.
#include "families/common/kernels/cpu_reduce_strip.hpp"
#include "families/segment_sum/kernels/cpu_segments.hpp"

ACCY_KERNEL() {
  total_segments(args, host,
                 [](const Args& args, const In* x, Index rows, Out* out, Index columns) {
                   alignas(kCacheLine) Acc totals[kStrip];
                   if (rows == 0) {
#pragma clang loop interleave(disable) unroll(disable)
                     for (Index c = 0; c < columns; ++c) totals[c] = empty_total<Acc>();
                   } else if (rows <= kFewRows) [[likely]] {
                     add_rows(totals, true, x, args.x_row, rows, columns);
                   } else {
                     Strip<kStrip> strip(totals, columns);
                     strip.add(x, args.x_row, rows);
                     strip.finish();
                   }
                   write_totals(totals, out, args.out_column, columns);
                 });
}
