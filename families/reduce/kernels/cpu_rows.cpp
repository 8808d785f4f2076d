// One total after another, each along its runs. With kVector the runs are contiguous.
//
// A long total is cut into parts at places that depend only on the sizes. Tasks share out the
// parts, and the caller joins them first to last, so the bits do not depend on the threads.
#include "families/common/kernels/cursor.hpp"
#include "families/reduce/kernels/cpu_run.hpp"

// Totals that are one run each, `count` of them along the innermost kept axis.
[[gnu::noinline]] static void total_runs(const In* x, Index x_step, Out* out, Index out_step,
                                         Index count, Index run, Index step) {
#pragma nounroll
  for (Index i = 0; i < count; ++i) {
    out[i * out_step] = cast<Out>(total_of_run<kVector>(x + i * x_step, step, run));
  }
}

// The same for contiguous runs of at least a vector, in any order, and four at a time: one from
// each quarter, which makes four long streams. Where the count does not divide, the last is
// repeated.
[[gnu::noinline]] static void total_runs_abreast(const In* x, Index x_step, Out* out,
                                                 Index out_step, Index count, Index run) {
  const Index quarter = ceil_div(count, 4);
#pragma nounroll
  for (Index i = 0; i < quarter; ++i) {
    const auto number = [&](int v) { return lesser(i + v * quarter, count - 1); };
    Vector totals[4];
#pragma unroll
    for (int v = 0; v < 4; ++v) totals[v] = last_vector(x + number(v) * x_step, run);
#pragma nounroll
    for (Index at = 0; at < before_last_vector(run); at += kWidth) {
#pragma unroll
      for (int v = 0; v < 4; ++v) {
        totals[v] = combine(totals[v], load_as<Acc, kWidth>(x + number(v) * x_step + at));
      }
    }
#pragma unroll
    for (int v = 0; v < 4; ++v) out[number(v) * out_step] = cast<Out>(total_of_lanes(totals[v]));
  }
}

ACCY_FN Acc total_of_part(const Args& args, const In* x, Index part) {
  if (args.length == 0) return identity<Acc>();
  const Index first = part * args.span;
  Index left = lesser(args.span, args.length - first);
  Index skipped = first % args.run;
  Cursor run(args.runs, first / args.run);
  Acc total{};
#pragma nounroll
  for (bool fresh = true; left > 0; run.next(), skipped = 0, fresh = false) {
    const Index count = lesser(left, args.run - skipped);
    const Acc own = total_of_run<kVector>(x + run[0] + skipped * args.step, args.step, count);
    total = fresh ? own : combine(total, own);
    left -= count;
  }
  return total;
}

// An item is one part of one total.
ACCY_FN void total_items(const Args& args, Index item, Index end) {
  const bool whole_runs = args.parts == 1 && args.run == args.length && args.length > 0;
  const bool abreast =
      kVector && kCommutative && args.columns >= 32 && args.run >= kWidth && args.run <= 16384;
  Index part = item % args.parts;
  Index column = item / args.parts % args.columns;
  for (Cursor row(args.rows, item / args.parts / args.columns); item < end;) {
    const In* const x = args.x + row[0] + column * args.x_column;
    Out* const out = args.out + row[1] + column * args.out_column;
    if (whole_runs) {
      const Index count = lesser(end - item, args.columns - column);
      if (abreast) {
        total_runs_abreast(x, args.x_column, out, args.out_column, count, args.run);
      } else {
        total_runs(x, args.x_column, out, args.out_column, count, args.run, args.step);
      }
      item += count;
      column += count;
    } else {
      const Acc total = total_of_part(args, x, part);
      if (args.parts == 1) {
        *out = cast<Out>(total);
      } else {
        args.partials[item] = total;
      }
      ++item;
      if (++part < args.parts) continue;
      part = 0;
      ++column;
    }
    if (column < args.columns) continue;
    column = 0;
    row.next();
  }
}

ACCY_KERNEL() {
  host.parallel_for(ceil_div(args.items, args.per_task), [&](Index task) {
    total_items(args, task * args.per_task, lesser(args.items, (task + 1) * args.per_task));
  });
  if (args.parts == 1) return;

  const Acc* partial = args.partials;
  for (Cursor row(args.rows, 0); partial < args.partials + args.items; row.next()) {
#pragma nounroll
    for (Index column = 0; column < args.columns; ++column) {
      Acc total = *partial++;
#pragma clang loop vectorize(disable) unroll(disable)
      for (Index part = 1; part < args.parts; ++part) total = combine(total, *partial++);
      args.out[row[1] + column * args.out_column] = cast<Out>(total);
    }
  }
}
