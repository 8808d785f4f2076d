// Checks every offset, and only then writes. Segments are dealt out in groups of equal work, found
// by bisecting the offsets. One thread makes each total, so the bits do not depend on the threads.
//
// Args: the walk over the `strips` of a row gives x, out and the first column. The offsets are
// contiguous, and a segment needs `least_rows`.
#pragma once

#include "families/common/kernels/cpu_search.hpp"
#include "families/common/kernels/cursor.hpp"
#include "families/common/kernels/element.hpp"

using given::Acc;          // the type of totals
using given::empty_total;  // empty_total<V>(): that of no rows
using given::In, given::Out;
using given::kStrip;  // the most columns that are totalled together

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

// Whether the offsets are invalid, and the call has been refused.
ACCY_FN bool refuses_offsets(const Args& args, const Host& host) {
  const Index bad = find_first_bad(host, args.segments, args.groups, [&]<int N>(Index at) {
    const Vec<Index, N> begins = load_as<Index, N>(args.offsets + at);
    const Vec<Index, N> ends = load_as<Index, N>(args.offsets + at + 1);
    return (begins < Index(0)) | (ends < begins) | (ends > args.rows) |
           (op::sub(ends, begins) < args.least_rows);
  });
  if (bad == args.segments) return false;
  const auto outside = [&](Index at) { return u64(Index(args.offsets[at])) > u64(args.rows); };
  const Index at = outside(bad) ? bad : bad + 1;
  if (outside(at)) {
    host.refuse("offsets holds {} at position {}, but x has {} rows", args.offsets[at], at,
                args.rows);
  } else if (args.offsets[at] < args.offsets[bad]) {
    host.refuse("offsets holds {} at position {}, which is less than the {} before it",
                args.offsets[at], at, args.offsets[bad]);
  } else {
    host.refuse("segment {} is empty, but combine has no identity", bad);
  }
  return true;
}

// Calls total(args, x, rows, out, columns) for each strip of each segment.
template <class Total>
ACCY_FN void total_segments(const Args& shared, const Host& host, Total total) {
  if (refuses_offsets(shared, host)) return;
  const Index strips = shared.strips.count();
  host.parallel_for(shared.groups * ceil_div(strips, shared.strips_per_task), [&](Index task) {
    const Args args = shared;  // stores cannot alias a local
    const Index first = first_of_group(args, task % args.groups);
    const Index end = first_of_group(args, task % args.groups + 1);
    const Index first_strip = task / args.groups * args.strips_per_task;
    Cursor strip(shared.strips, first_strip);
    for (Index left = lesser(args.strips_per_task, strips - first_strip); left > 0;
         --left, strip.next()) {
      const In* const x = args.x + strip[0];
      Out* const out = args.out + strip[1];
      const Index columns = lesser<Index>(kStrip, args.width - strip[2]);
#pragma nounroll
      for (Index segment = first; segment < end; ++segment) {
        const Index begin = args.offsets[segment];
        [[clang::always_inline]] total(args, x + begin * args.x_row,
                                       args.offsets[segment + 1] - begin,
                                       out + segment * args.out_row, columns);
      }
    }
  });
}
