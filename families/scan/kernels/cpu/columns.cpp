// Scans along an outer axis, where neighbouring rows lie side by side in memory. A task takes a
// strip of them, one in each lane, and keeps their totals in the first-level cache. Every row is
// joined strictly in order, and each element is read just before it is written, so out may be x.
//
// A floating sum's carries are settled every kPageSteps positions.
//
// `args.rows` walks the planes, each of `args.columns` rows that lie side by side.
#include "families/scan/kernels/cpu/chain.hpp"

using given::kMaxStrip;     // a bound on `args.strip`, the rows of a strip
using given::kSharedHeads;  // whether neighbouring rows have the same heads
using given::kStream;       // whether out is written past the caches

constexpr int kWidth = kLanes<Acc>;

// A Carry for each row of a strip.
struct Carries {
  alignas(kCacheLine) Acc lows[kMaxStrip];
  alignas(kCacheLine) Acc highs[kFloatSum ? kMaxStrip : 1];

  template <int N>
  ACCY_FN Carry<VecOf<Acc, N>> at(Index column) const {
    if constexpr (kFloatSum) return {load<N>(lows + column), load<N>(highs + column)};
    return Carry<VecOf<Acc, N>>::of(load<N>(lows + column));
  }
  template <bool High, class V>
  ACCY_FN void set(Index column, Carry<V> carry) {
    store(lows + column, carry.low);
    if constexpr (kFloatSum && High) store(highs + column, carry.high);
  }

  // In whole vectors, so the lanes past the end must have been set too.
  ACCY_FN void settle(Index columns) {
#pragma nounroll
    for (Index c = 0; c < columns; c += kWidth) set<true>(c, at<kWidth>(c).settled());
  }
};

// Lines positions of the rows from `column` on, N at a time while they fit. Hardware does not
// foresee the jump to the next position, so that is fetched meanwhile. Two positions at once keep
// memory busy without.
template <int N, int Lines, bool First>
ACCY_FN void advance(const Args& args, Row first_line, Carries& totals, Index& column, Index end) {
  using V = VecOf<Acc, N>;
#pragma clang loop vectorize(disable) unroll(disable)
  for (; column + N <= end; column += N) {
    Carry<V> total = First ? Carry<V>{} : totals.at<N>(column);
    // Loads go first, or each would wait on a store to the same place in another page.
    V values[Lines];
#pragma unroll
    for (int l = 0; l < Lines; ++l)
      values[l] = load_as<Acc, N>(moved(args, first_line, l).x + column);
#pragma unroll
    for (int l = 0; l < Lines; ++l) {
      const Row line = moved(args, first_line, l);
      if constexpr (N == kWidth && Lines == 1)
        __builtin_prefetch(line.x + column + args.x_step, 0, 2);
      Run<V> element{values[l], First ? -1 : 0};
      if constexpr (kSegmented && !First) {
        const Vec<u8, N> heads =
            kSharedHeads ? Vec<u8, N>(*line.heads) : load<N>(line.heads + column);
        element.restarts = convert<Mask<Acc>>(heads != u8(0));
      }
      if constexpr (kSegmented || First) element = seeded(element);
      const V before = total.value();
      total = First ? Carry<V>::of(element.value) : join(total, element);
      const V result = kExclusive ? exclusive(before, element.restarts) : total.value();
      if constexpr (kStream && N == kWidth) {
        stream(reinterpret_cast<Raw<Out>*>(line.out + column), cast<Out>(result));
      } else {
        store_as(line.out + column, result);
      }
    }
    totals.set<First || kSegmented>(column, total);
  }
}

template <int Lines, bool First = false>
ACCY_FN void scan_lines(const Args& args, Row line, Carries& totals, Index columns) {
  Index column = 0;
  Index vectors_end = columns;
  if constexpr (kStream) {
    // Only whole lines are streamed.
    constexpr Index kRun = greater<Index>(kCacheLine / sizeof(Out), kWidth);
    const Index singles = until_aligned<kRun * sizeof(Out)>(line.out);
    advance<1, Lines, First>(args, line, totals, column, lesser(columns, singles));
    vectors_end -= (columns - singles) & (kRun - 1);
    if (vectors_end != columns) __builtin_prefetch(line.out + columns - 1, 1);
  }
  advance<kWidth, Lines, First>(args, line, totals, column, vectors_end);
  if constexpr (kWidth > 4) advance<4, Lines, First>(args, line, totals, column, columns);
  advance<1, Lines, First>(args, line, totals, column, columns);
}

ACCY_FN void scan_strip(const Args& args, Row strip, Carries& totals, Index columns) {
  // A floating sum's totals are twice the size, so it visits them half as often. Streamed lines
  // each have their own alignment.
  constexpr int kLines = kFloatSum && !kStream ? 2 : 1;
  if constexpr (kFloatSum) totals.set<true>((columns - 1) & -kWidth, Carry<VecOf<Acc, kWidth>>{});
  scan_lines<1, true>(args, strip, totals, columns);
  Index position = 1;
  for (; position + kLines <= args.length; position += kLines) {
    if (kFloatSum && position % kPageSteps == kPageSteps - 1) totals.settle(columns);
    scan_lines<kLines>(args, moved(args, strip, position), totals, columns);
  }
  if (kLines > 1 && position < args.length)
    scan_lines<1>(args, moved(args, strip, position), totals, columns);
}

ACCY_KERNEL() {
  const Index per_plane = ceil_div(args.columns, args.strip);
  const Index strips = args.rows.count() * per_plane;
  const Index per_task = ceil_div(strips, args.tasks);
  host.parallel_for(ceil_div(strips, per_task), [&](Index task) {
    const Args a = args;  // stores cannot alias a local
    Carries totals;
    for (Index strip = task * per_task; strip < lesser(strips, (task + 1) * per_task); ++strip) {
      const Index first = strip % per_plane * a.strip;
      const Index columns = lesser(a.strip, a.columns - first);
      const Row plane = row_at(a, strip / per_plane);
      scan_strip(a, {plane.x + first, plane.heads + (kSharedHeads ? 0 : first), plane.out + first},
                 totals, columns);
    }
    if constexpr (kStream) finish_streaming();
  });
}
