// Totals that are neighbours in x, a strip of up to kStrip at a time, which stays in the first
// cache while the rows stream past.
//
// With several parts, tasks share out those too, and the caller joins them first to last. Where
// they are cut depends only on the sizes, so the bits do not depend on the threads. They are
// at most 64, and need no Carry.
#include "families/common/kernels/cpu_reduce_strip.hpp"
#include "families/reduce/kernels/cpu_loop.hpp"

using given::kStrip;    // a bound on `args.strip`, the totals of a strip
using given::kWideRow;  // a bound on the elements of the rows that are taken as one

// Narrow rows that lie end to end are taken args.abreast at a time, as one wide row. Returns false,
// having added nothing, if a floating sum is not finite: terms that cancel their neighbours may
// still overflow a column that gets all of one sign.
ACCY_FN bool add_abreast(const Args& args, Strip<kStrip>& totals, const In* x, Index wide_rows,
                         Index columns) {
  alignas(kCacheLine) Acc wide[kWideRow];
  const Index width = args.abreast * columns;
  Strip<kWideRow> strip(wide, width);
  strip.add(x, width, wide_rows);
  strip.finish();
  if constexpr (kFloatSum) {
    bool finite = true;
    for (Index c = 0; c < width; ++c) finite &= wide[c] - wide[c] == Acc{};
    if (!finite) return false;
  }
  totals.add(static_cast<const Acc*>(wide), columns, args.abreast);
  return true;
}

ACCY_FN void total_part(const Args& args, Acc* totals, const In* x, Index part, Index columns) {
  if (args.length == args.run && args.run <= lesser(kFewRows, args.span) &&
      (args.abreast == 1 || args.run < 4 * args.abreast)) {
    return add_rows(totals, true, x, args.step, args.run, columns);
  }
  const Index first = part * args.span;
  Index left = lesser(args.span, args.length - first);
  Index skipped = first == 0 ? 0 : first % args.run;
  Strip<kStrip> strip(totals, columns);
  for (Cursor run(args.runs, first == 0 ? 0 : first / args.run); left > 0;
       run.next(), skipped = 0) {
    const In* const start = x + run[0] + skipped * args.step;
    const Index rows = lesser(left, args.run - skipped);
    const bool abreast = kCommutative && args.abreast > 1 && rows >= 4 * args.abreast &&
                         add_abreast(args, strip, start, rows / args.abreast, columns);
    const Index done = abreast ? rows - rows % args.abreast : 0;
    strip.add(start + done * args.step, args.step, rows - done);
    left -= rows;
  }
  strip.finish();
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
    for (Index c = 0; kFloatProduct && c < columns; ++c) {
      totals[c] = checked_total(args, args.x + strip[0] + c, totals[c]);
    }
    write_totals(totals, args.out + strip[1], args.out_column, columns);
  }
}
