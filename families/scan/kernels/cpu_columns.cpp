// Scans along an outer axis, where neighbouring rows lie side by side in memory. A task takes a
// strip of them, one in each lane, and keeps their totals in the first-level cache. Every row is
// joined strictly in order, and each element is read just before it is written, so out may be x.
//
// The walk covers the planes. With kSharedHeads, all the rows of a plane have the same heads.
#include "families/common/kernels/cpu_vector.hpp"
#include "families/scan/kernels/run.hpp"

constexpr int kWidth = kLanes<Acc>;

// One position of the rows from `column` on, N at a time while they fit. Hardware does not
// foresee the jump to the next position, so that is fetched meanwhile.
template <int N, bool First>
ACCY_FN void advance(Row line, Index x_step, Acc* totals, Index& column, Index end) {
  using V = Vec<Acc, N>;
#pragma clang loop vectorize(disable) unroll(disable)
  for (; column + N <= end; column += N) {
    if constexpr (N == kWidth) __builtin_prefetch(line.x + column + x_step, 0, 2);
    Run<V> element{load_as<Acc, N>(line.x + column), First ? -1 : 0};
    if constexpr (kSegmented && !First) {
      const Vec<u8, N> heads =
          kSharedHeads ? Vec<u8, N>(*line.heads) : load<N>(line.heads + column);
      element.restarts = convert<Mask<Acc>>(heads != u8(0));
    }
    const V before = First ? element.value : load<N>(totals + column);
    const V total = First ? element.value : join(Run<V>{before, 0}, element).value;
    store(totals + column, total);
    const V result = kExclusive ? exclusive(before, element.restarts != Mask<V>(0)) : total;
    if constexpr (kStream && N == kWidth) {
      stream(reinterpret_cast<Raw<Out>*>(line.out + column), cast<Out>(result));
    } else {
      store_as(line.out + column, result);
    }
  }
}

template <bool First>
ACCY_FN void scan_line(Row line, Index x_step, Acc* totals, Index columns) {
  Index column = 0;
  Index vectors_end = columns;
  if constexpr (kStream) {
    // Only whole lines are streamed.
    constexpr Index kRun = greater<Index>(kCacheLine / sizeof(Out), kWidth);
    const Index singles = until_aligned<kRun * sizeof(Out)>(line.out);
    advance<1, First>(line, x_step, totals, column, lesser(columns, singles));
    vectors_end -= (columns - singles) & (kRun - 1);
    if (vectors_end != columns) __builtin_prefetch(line.out + columns - 1, 1);
  }
  advance<kWidth, First>(line, x_step, totals, column, vectors_end);
  if constexpr (kWidth > 4) advance<4, First>(line, x_step, totals, column, columns);
  advance<1, First>(line, x_step, totals, column, columns);
}

ACCY_KERNEL() {
  const Index per_plane = ceil_div(args.columns, args.strip);
  const Index strips = args.rows.count() * per_plane;
  const Index per_task = ceil_div(strips, args.tasks);
  host.parallel_for(ceil_div(strips, per_task), [&](Index task) {
    const Args a = args;  // stores cannot alias a local
    alignas(kCacheLine) Acc totals[kMaxStrip];
    for (Index strip = task * per_task; strip < lesser(strips, (task + 1) * per_task); ++strip) {
      const Index first = strip % per_plane * a.strip;
      const Index columns = lesser(a.strip, a.columns - first);
      const Row plane = row_at(a, strip / per_plane);
      Row line{plane.x + first, plane.heads + (kSharedHeads ? 0 : first), plane.out + first};
      scan_line<true>(line, a.x_step, totals, columns);
      for (Index position = 1; position < a.length; ++position) {
        line = {line.x + a.x_step, line.heads + a.heads_step, line.out + a.out_step};
        scan_line<false>(line, a.x_step, totals, columns);
      }
    }
    if constexpr (kStream) finish_streaming();
  });
}
