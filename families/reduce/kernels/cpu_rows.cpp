// One total after another, each along its runs. `args.rows` walks lines of `args.columns` totals.
//
// A long total is cut into `args.parts` parts of `args.span` elements, by the sizes alone. Tasks
// share out the parts, and the caller joins them first to last, so the bits do not depend on the
// threads. The runs of a part, and the parts, are joined under a Carry.
#include "families/common/kernels/cpu_reduce_run.hpp"
#include "families/reduce/kernels/cpu_loop.hpp"

using given::kAssociative;  // whether elements may be joined in groups
using given::kVector;       // whether the runs are contiguous
using given::Out;           // of the results

// Totals that are one run each, `count` of them along the innermost kept axis.
[[gnu::noinline]] static void total_runs(const Args& args, const In* x, Index x_step, Out* out,
                                         Index out_step, Index count, Index run, Index step) {
#pragma nounroll
  for (Index i = 0; i < count; ++i, x += x_step) {
    out[i * out_step] = cast<Out>(checked_total(args, x, total_of_run<kVector>(x, step, run)));
  }
}

// total_of_lanes of four vectors at once, for elements that commute.
template <int N>
ACCY_FN Vec<Acc, 4> totals_of_lanes(const Vec<Acc, N> (&vectors)[4]) {
  if constexpr (N == 2) {
    return {combine(vectors[0].x, vectors[0].y), combine(vectors[1].x, vectors[1].y),
            combine(vectors[2].x, vectors[2].y), combine(vectors[3].x, vectors[3].y)};
  } else if constexpr (N == 4) {
    const auto halve = [](auto a, auto b) {
      return combine(__builtin_shufflevector(a, b, 0, 4, 1, 5),
                     __builtin_shufflevector(a, b, 2, 6, 3, 7));
    };
    return halve(halve(vectors[0], vectors[2]), halve(vectors[1], vectors[3]));
  } else {
    Vec<Acc, N / 2> halves[4];
#pragma unroll
    for (int v = 0; v < 4; ++v) halves[v] = combine<Vec<Acc, N / 2>>(vectors[v].lo, vectors[v].hi);
    return totals_of_lanes(halves);
  }
}

// As total_runs, for contiguous runs of at least a vector, in any order, and four at a time: one
// from each quarter, which makes four long streams. Where the count does not divide, the last is
// repeated. The runs have so few pages that those need no Carry.
[[gnu::noinline]] static void total_runs_abreast(const In* x, Index x_step, Out* out,
                                                 Index out_step, Index count, Index run) {
  const Index quarter = ceil_div(count, 4);
  const Index whole = before_last_vector(run);
  const Index first_page = page_end(0, kWidth, whole);
#pragma nounroll
  for (Index i = 0; i < quarter; ++i) {
    const auto number = [&](int v) { return lesser(i + v * quarter, count - 1); };
    Vector totals[4];
#pragma unroll
    for (int v = 0; v < 4; ++v) totals[v] = last_vector(x + number(v) * x_step, run);
    const auto add = [&](Vector(&sums)[4], Index at, Index end) __attribute__((always_inline)) {
#pragma nounroll
      for (; at < end; at += kWidth) {
#pragma unroll
        for (int v = 0; v < 4; ++v) {
          sums[v] = combine(sums[v], load_as<Acc, kWidth>(x + number(v) * x_step + at));
        }
      }
    };
    add(totals, 0, first_page);
#pragma nounroll
    for (Index at = first_page; kFloatSum && at < whole; at += kChain * kWidth) {
      Vector page[] = {identity<Vector>(), identity<Vector>(), identity<Vector>(),
                       identity<Vector>()};
      add(page, at, page_end(at, kWidth, whole));
#pragma unroll
      for (int v = 0; v < 4; ++v) totals[v] = combine(totals[v], page[v]);
    }
    const Vec<Acc, 4> results = totals_of_lanes(totals);
#pragma unroll
    for (int v = 0; v < 4; ++v) out[number(v) * out_step] = cast<Out>(results[v]);
    if constexpr (kFloatSum) {
      if (__builtin_reduce_or(results - results != 0) == 0) [[likely]]
        continue;
#pragma nounroll
      for (int v = 0; v < 4; ++v) {
        const Acc total = unless_overflowed(results[v], x + number(v) * x_step, run);
        out[number(v) * out_step] = cast<Out>(total);
      }
    }
  }
}

ACCY_FN Acc total_of_part(const Args& args, const In* x, Index part) {
  if (args.length == 0) return identity<Acc>();
  if constexpr (!kAssociative) return total_by_loop(args, x, [](Acc, Acc) { return false; });
  const Index first = part * args.span;
  Index left = lesser(args.span, args.length - first);
  Index skipped = first % args.run;
  Cursor run(args.runs, first / args.run);
  Carry<Acc> total{};
#pragma nounroll
  for (u64 runs = 0; left > 0; run.next(), skipped = 0) {
    const Index count = lesser(left, args.run - skipped);
    const Acc own = total_of_run<kVector>(x + run[0] + skipped * args.step, args.step, count);
    total = runs == 0 ? Carry<Acc>::of(own) : extend_group(total, own);
    if (++runs % kChain == 0) [[unlikely]]
      total = total.settled();
    left -= count;
  }
  return total.value();
}

// An item is one part of one total.
ACCY_FN void total_items(const Args& args, Index item, Index end) {
  const bool whole_runs =
      kAssociative && args.parts == 1 && args.run == args.length && args.length > 0;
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
        total_runs(args, x, args.x_column, out, args.out_column, count, args.run, args.step);
      }
      item += count;
      column += count;
    } else {
      const Acc total = total_of_part(args, x, part);
      if (args.parts == 1) {
        *out = cast<Out>(checked_total(args, x, total));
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
      auto total = Carry<Acc>::of(*partial++);
#pragma clang loop vectorize(disable) unroll(disable)
      for (Index part = 1; part < args.parts; ++part) total = total.then(*partial++).settled();
      const In* const x = args.x + row[0] + column * args.x_column;
      args.out[row[1] + column * args.out_column] =
          cast<Out>(checked_total(args, x, total.value()));
    }
  }
}
