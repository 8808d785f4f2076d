// Checks every offset, and only then writes. Segments are dealt out in groups of equal work, found
// by bisecting the offsets. One thread makes each sum, so the bits do not depend on the threads.
//
// The walk over the strips of a row gives x, out and the first column. The offsets are contiguous.
#include "families/common/kernels/cpu_reduce_run.hpp"
#include "families/common/kernels/cpu_reduce_strip.hpp"
#include "families/common/kernels/cpu_search.hpp"
#include "families/common/kernels/cursor.hpp"
#include "families/segment_sum/kernels/method.hpp"

using given::kMethod;  // how vectors are used
using given::kStrip;   // the most columns that are summed together

using accy::segments::Method;

// What it costs to start a segment, in rows.
constexpr Index kRowsPerSegment = 8;

ACCY_FN Index first_of_group(const Args& args, Index group) {
  if (group == 0 || group == args.groups) return group == 0 ? 0 : args.segments;
  const auto work_before = [&](Index segment) {
    return args.offsets[segment] - args.offsets[0] + segment * kRowsPerSegment;
  };
  const Index wanted = work_before(args.segments) / args.groups * group;
  Index low = 0;
  Index high = args.segments;
  while (low < high) {
    const Index middle = (low + high) / 2;
    if (work_before(middle) < wanted) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

template <Method How>
ACCY_FN void sum_strip(const Args& shared, const In* x, Out* out, Index columns, Index first,
                       Index end) {
  const Args args = shared;  // stores cannot alias a local
#pragma nounroll
  for (Index segment = first; segment < end; ++segment) {
    const In* const start = x + args.offsets[segment] * args.x_row;
    const Index rows = args.offsets[segment + 1] - args.offsets[segment];
    if constexpr (How == Method::across) {
      alignas(kCacheLine) Acc totals[kStrip];
      if (rows == 0) {
        __builtin_memset(totals, 0, columns * sizeof(Acc));
      } else if (rows <= kFewRows) [[likely]] {
        add_rows(totals, true, start, args.x_row, rows, columns);
      } else {
        Strip<kStrip> strip(totals, columns);
        strip.add(start, args.x_row, rows);
        strip.finish();
      }
      write_totals(totals, out + segment * args.out_row, args.out_column, columns);
    } else {
      const Acc total =
          rows == 0 ? Acc(0) : total_of_run<(How == Method::along)>(start, args.x_row, rows);
      out[segment * args.out_row] = cast<Out>(total);
    }
  }
}

ACCY_KERNEL() {
  const Index bad = find_first_bad(host, args.segments, args.groups, [&]<int N>(Index at) {
    const Vec<Index, N> begins = load_as<Index, N>(args.offsets + at);
    const Vec<Index, N> ends = load_as<Index, N>(args.offsets + at + 1);
    return (begins < Index(0)) | (ends < begins) | (ends > args.rows);
  });
  if (bad < args.segments) {
    const auto outside = [&](Index at) { return u64(Index(args.offsets[at])) > u64(args.rows); };
    const Index at = outside(bad) ? bad : bad + 1;
    if (outside(at)) {
      return host.refuse("offsets holds {} at position {}, but x has {} rows", args.offsets[at], at,
                         args.rows);
    }
    return host.refuse("offsets holds {} at position {}, which is less than the {} before it",
                       args.offsets[at], at, args.offsets[bad]);
  }

  const Index strips = args.strips.count();
  host.parallel_for(args.groups * ceil_div(strips, args.strips_per_task), [&](Index task) {
    const Index first = first_of_group(args, task % args.groups);
    const Index end = first_of_group(args, task % args.groups + 1);
    const Index first_strip = task / args.groups * args.strips_per_task;
    Cursor strip(args.strips, first_strip);
    for (Index left = lesser(args.strips_per_task, strips - first_strip); left > 0;
         --left, strip.next()) {
      sum_strip<kMethod>(args, args.x + strip[0], args.out + strip[1],
                         lesser<Index>(kStrip, args.width - strip[2]), first, end);
    }
  });
}
