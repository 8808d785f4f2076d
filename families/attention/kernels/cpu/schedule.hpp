// Shares attention among the CPU's threads, and joins what parts of a row's keys give.
//
// A piece of work is a block of one head's rows and a slice of its keys. Workers claim pieces from
// a counter. The lengths decide the count of slices and of workers, so spare capacity costs
// nothing. A kernel attends to at most kSpanKeys at a time, and leaves in the worker's `peaks`,
// `totals` and `sums` each row's greatest score, the total of e^(score - peak), and the values
// summed with those weights. Where a row has several spans or slices, these become a Partial, in
// f64.
//
// Invariant: a head's slices and spans follow from its length and `most_slices` alone, and are
//   joined in order. So the bits depend neither on the threads nor on `block_rows`.
#pragma once

#include "families/attention/kernels/cpu/block.hpp"

template <class T>
[[gnu::noinline]] static void finish_row(const Block& block, int i, const T* sums, T total) {
  const Args& args = block.args;
  Out* const to = args.out + block.head.offset(args, kOut, block.row(i));
  const Index step = stride(args, kOut, kFeature);
  constexpr int N = kLanes<T>;
  const Index features = args.value_features;
  const Index whole = step == 1 ? features / N * N : 0;
#pragma nounroll
  for (Index f = 0; f < whole; f += N) store_as(to + f, normalized(load<N>(sums + f), total));
#pragma clang loop vectorize(disable) unroll(disable)
  for (Index f = whole; f < features; ++f) to[f * step] = cast<Out>(normalized(sums[f], total));
}

// Its sums follow it in memory.
struct Partial {
  f64 peak;
  f64 total;

  ACCY_FN f64* sums() { return reinterpret_cast<f64*>(this + 1); }
  ACCY_FN static Partial* at(const Args& args, void* first, Index number) {
    return reinterpret_cast<Partial*>(static_cast<f64*>(first) + number * (2 + args.value_pitch));
  }

  // Takes in later keys, or if it `starts`, the first.
  template <class T>
  [[gnu::noinline]] void join(const Args& args, bool starts, f64 later_peak, f64 later_total,
                              const T* later_sums) {
    constexpr int N = kLanes<f64>;
    const f64 top = starts ? later_peak : greater(peak, later_peak);
    const f64 lower = starts ? 0 : weight_of(lesser(peak, later_peak) - top);
    const f64 own = top == later_peak ? lower : 1;
    const f64 later = top == later_peak ? 1 : lower;
    peak = top;
    total = starts ? later_total : own * total + later * later_total;
#pragma unroll 2
    for (Index f = 0; f < args.value_features; f += N) {
      const Vec<f64, N> added = load_as<f64, N>(later_sums + f);
      store(sums() + f, starts ? added : own * load<N>(sums() + f) + later * added);
    }
  }
};

// A row's Partial in a slice, if its head has several.
ACCY_FN Partial* shared_partial(const Block& block, Index head, Index slice, int i) {
  const Args& args = block.args;
  return Partial::at(args, args.shared_partials,
                     (head * args.most_slices + slice) * stacked_rows(args) + block.first_row + i);
}

// attend(block, keys) is the kernel.
template <class Attend>
ACCY_FN void attend_slice(const Block& block, Index head, Index slice, Attend attend) {
  const Args& args = block.args;
  const Slices slices(args, block.head);
  if (slice >= slices.count) return;
  const Acc* const peaks = block.own(args.peaks);
  const Acc* const totals = block.own(args.totals);
  const Acc* const sums = block.own(args.sums);
  Partial* const partials = slices.count > 1
                                ? shared_partial(block, head, slice, 0)
                                : reinterpret_cast<Partial*>(block.own(args.own_partials));
  const bool joins = slices.count > 1 || block.head.length > kSpanKeys;

  const auto [first, end] = slices.keys_of(slice, block.visible(block.rows - 1));
#pragma nounroll
  for (Index span = first; span == first || span < end; span += kSpanKeys) {
    attend(block, Keys{span, lesser(span + kSpanKeys, end)});
#pragma nounroll
    for (Index i = 0; joins && i < block.rows; ++i) {
      Partial::at(args, partials, i)
          ->join(args, span == first, peaks[i], totals[i], sums + i * args.value_pitch);
    }
  }
#pragma nounroll
  for (Index i = 0; slices.count == 1 && i < block.rows; ++i) {
    Partial* const partial = Partial::at(args, partials, i);
    joins ? finish_row(block, i, partial->sums(), partial->total)
          : finish_row(block, i, sums + i * args.value_pitch, totals[i]);
  }
}

ACCY_FN void join_slices(const Block& block, Index head) {
  const Index slices = Slices(block.args, block.head).count;
#pragma nounroll
  for (int i = 0; slices > 1 && i < block.rows; ++i) {
    Partial& whole = *shared_partial(block, head, 0, i);
#pragma nounroll
    for (Index slice = 1; slice < slices; ++slice) {
      Partial& later = *shared_partial(block, head, slice, i);
      whole.join(block.args, false, later.peak, later.total, later.sums());
    }
    finish_row(block, i, whole.sums(), whole.total);
  }
}

// Calls visit(block, head, slice) for every piece. A head's last block, which may see the most
// keys, comes first.
template <class Visit>
ACCY_FN void for_each_piece(const Args& args, const Host& host, Index slices, Index workers,
                            Visit visit) {
  const Index rows = stacked_rows(args);
  const Index blocks = ceil_div(rows, args.block_rows);
  const Index pieces = args.heads.count() * blocks * slices;
  const Index claim = ceil_div(pieces, 64 * workers);
  Index claimed = 0;
  host.parallel_for(lesser(workers, pieces), [&](Index worker) {
    for (Index first; (first = __atomic_fetch_add(&claimed, claim, __ATOMIC_RELAXED)) < pieces;) {
#pragma nounroll
      for (Index piece = first; piece < lesser(first + claim, pieces); ++piece) {
        const Index head = piece / slices / blocks;
        const Index row = (blocks - 1 - piece / slices % blocks) * args.block_rows;
        visit(Block{args, Head(args, head), row, int(lesser(args.block_rows, rows - row)), worker},
              head, piece % slices);
      }
    }
  });
}

template <class Attend>
ACCY_FN void attend_all(const Args& args, const Host& host, Attend attend) {
  const Index heads = args.heads.count();
  Index slices = 1;
  Index keys = 0;
#pragma nounroll
  for (Index number = 0; number < heads; ++number) {
    const Head head(args, number);
    if (!head.is_valid(args)) {
      return host.refuse("lengths holds {} for batch item {}, but k has {} keys", head.length,
                         number / args.key_heads, extent(args, kKey));
    }
    if (args.most_slices > 1) slices = greater(slices, Slices(args, head).count);
    keys += head.length + 1;
  }
  const auto workers_for = [&](Index work) {
    return greater<Index>(lesser(work / args.worker_keys, args.most_workers), 1);
  };
  for_each_piece(args, host, slices, workers_for(keys),
                 [&](const Block& block, Index head, Index slice) {
                   attend_slice(block, head, slice, attend);
                 });
  if (slices == 1) return;
  // To join a slice takes about as long as four keys do.
  for_each_piece(args, host, 1, workers_for(4 * heads * slices),
                 [](const Block& block, Index head, Index) { join_slices(block, head); });
}
