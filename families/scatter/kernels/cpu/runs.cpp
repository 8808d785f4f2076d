// Totals each run of equal keys in the sorted list, in order, starting from its row of out. A task
// takes the runs that start in its part of the list, so the bits do not depend on the threads.
//
// Args:   `positions` leads from each of `sorted_keys` to its row of values.
// Limits: a run is not shared between threads.
#include "families/scatter/kernels/cpu/rows.hpp"
#include "families/scatter/kernels/cpu/total.hpp"

constexpr Index kStrip = kRows ? 8192 / sizeof(Total) : 1;  // the columns totalled together

ACCY_FN const In* row_at(const Args& args, const In* values, Index i) {
  return values + Index(args.positions[i]) * args.value_step;
}

ACCY_FN void prefetch_after(const Args& args, const In* values, const Out* out, Index i) {
  if (i + kRowsAhead >= args.count) return;
  prefetch_row(row_at(args, values, i + kRowsAhead), args.columns);
  prefetch_row(out + Index(args.sorted_keys[i + kRowsAhead]) * args.out_step, args.columns);
}

// Gives the end of the run that starts at `first`.
ACCY_FN Index total_run(const Args& args, const In* values, Out* out, Index first) {
  const Index key = args.sorted_keys[first];
  const auto in_run = [&](Index i) { return i < args.count && Index(args.sorted_keys[i]) == key; };
  Out* const row = out + key * args.out_step;
  Index i = first + 1;
  if (kRows && !in_run(i)) {
    prefetch_after(args, values, out, first);
    join_row(args, row, row_at(args, values, first));
    return i;
  }
#pragma nounroll
  for (Index column = 0; column < (kRows ? args.columns : 1); column += kStrip) {
    const Index columns = lesser(kStrip, args.columns - column);
    Out* const strip = row + column * args.out_column;
    Total totals[kStrip];
    for_row(totals, 1, strip, args.out_column, columns,
            [](Total& total, Out initial) { total = Total::of(cast<Acc>(initial)); });
#pragma nounroll
    for (i = first; in_run(i); ++i) {
      prefetch_after(args, values + column * args.value_column, out, i);
      for_row(totals, 1, row_at(args, values, i) + column * args.value_column, args.value_column,
              columns, [](Total& total, In value) { total.add(cast<Acc>(value)); });
    }
    for_row(strip, args.out_column, totals, 1, columns,
            [](Out& element, const Total& total) { element = cast<Out>(total.value()); });
  }
  return i;
}

ACCY_KERNEL() {
  const Index parts = ceil_div(args.tasks, args.planes.count());
  const Index share = ceil_div(args.count, parts);
  for_each_part(args, host, parts, [=](const Args& args, const auto& plane, Index, Index part) {
    const Index end = lesser(args.count, (part + 1) * share);
    Index i = part * share;
#pragma clang loop vectorize(disable) unroll(disable)
    while (i > 0 && i < end && args.sorted_keys[i] == args.sorted_keys[i - 1]) ++i;
    while (i < end) i = total_run(args, args.values + plane[0], args.out + plane[1], i);
  });
}
