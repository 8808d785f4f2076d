// Totals that are neighbours in x, a strip of up to kStrip at a time, which stays in the first
// cache while the rows stream past.
//
// With several parts, tasks share out those too, and the caller joins them first to last. Where
// they are cut depends only on the sizes, so the bits do not depend on the threads.
#include "families/common/kernels/cursor.hpp"
#include "families/reduce/kernels/cpu_strip.hpp"

// Narrow rows that lie end to end are taken args.abreast at a time, as one wide row.
ACCY_FN void add_run(const Args& args, Acc* totals, bool fresh, const In* x, Index rows,
                     Index columns) {
  if (kCommutative && args.abreast > 1 && rows >= 4 * args.abreast) {
    alignas(kCacheLine) Acc wide[kStrip];
    const Index width = args.abreast * columns;
    add_rows(wide, true, x, width, rows / args.abreast, width);
    add_rows(totals, fresh, static_cast<const Acc*>(wide), columns, args.abreast, columns);
    x += rows / args.abreast * width;
    rows %= args.abreast;
    fresh = false;
  }
  add_rows(totals, fresh, x, args.step, rows, columns);
}

ACCY_FN void total_part(const Args& args, Acc* totals, const In* x, Index part, Index columns) {
  const Index first = part * args.span;
  Index left = lesser(args.span, args.length - first);
  Index skipped = first == 0 ? 0 : first % args.run;
  Cursor run(args.runs, first == 0 ? 0 : first / args.run);
  for (bool fresh = true; left > 0; run.next(), skipped = 0, fresh = false) {
    const Index rows = lesser(left, args.run - skipped);
    add_run(args, totals, fresh, x + run[0] + skipped * args.step, rows, columns);
    left -= rows;
  }
}

// The walk over the strips gives x, out and the first column. An item is one part of one strip.
ACCY_KERNEL() {
  const Index strips = args.strips.count();
  const Index items = strips * args.parts;
  const auto columns_from = [&](Index first) { return lesser(args.strip, args.columns - first); };
  host.parallel_for(ceil_div(items, args.per_task), [&](Index task) {
    alignas(kCacheLine) Acc totals[kStrip];
    const Index first = task * args.per_task;
    Index part = first / strips;
    Index number = first % strips;
    Cursor strip(args.strips, number);
    for (Index left = lesser(args.per_task, items - first); left > 0; --left, strip.next()) {
      const Index columns = columns_from(strip[2]);
      Acc* const partial = args.partials + (number * args.parts + part) * args.pitch;
      total_part(args, args.parts == 1 ? totals : partial, args.x + strip[0], part, columns);
      if (args.parts == 1) write_totals(totals, args.out + strip[1], args.out_column, columns);
      if (++number < strips) continue;
      number = 0;
      ++part;
    }
  });
  if (args.parts == 1) return;

  Cursor strip(args.strips, 0);
  for (Index number = 0; number < strips; ++number, strip.next()) {
    Acc* const totals = args.partials + number * args.parts * args.pitch;
    const Index columns = columns_from(strip[2]);
    add_rows(totals, false, static_cast<const Acc*>(totals + args.pitch), args.pitch,
             args.parts - 1, columns);
    write_totals(totals, args.out + strip[1], args.out_column, columns);
  }
}
