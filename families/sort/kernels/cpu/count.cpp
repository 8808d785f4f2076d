// Sorts keys of one or two bytes that have no values: counts each bit pattern, then writes each out
// that many times, in order. All of a row is counted before any of it is written.
//
// `args.counts` has a table of counters for each part of each worker.
#include "families/sort/kernels/cpu/rows.hpp"

using given::Bits;

constexpr Index kPatterns = Index(1) << kKeyBits;

ACCY_KERNEL() {
  const Order order = order_of(args);
  const Team team{host, args.parts};
  for_each_row(args, host, [&](const Row& row, Index worker) {
    if (finish_if_monotonic(row, args.length, order, team)) return;
    Index* const totals = args.counts + worker * team.parts * kPatterns;
    team.divide(args.length, [&, keys = row.keys](Index part, Index begin, Index end) {
      Index* const counts = totals + part * kPatterns;
      __builtin_memset(counts, 0, kPatterns * sizeof(Index));
      for (Index i = begin; i < end; ++i) ++counts[keys[i]];
    });
    for (Index part = 1; part < team.parts; ++part) {
      for (Index key = 0; key < kPatterns; ++key) totals[key] += totals[part * kPatterns + key];
    }

    team.divide(args.length, [=, out = row.keys_out](Index, Index begin, Index end) {
      constexpr int kStep = kLanes<Bits>;
      for (Index code = 0, stop = 0; stop < end; ++code) {
        const Bits key = order.key(Bits(code));
        Index i = greater(stop, begin);
        stop = lesser(stop + totals[key], end);
        if (stop < begin) continue;
        // Whole vectors overshoot, onto places that later keys will take.
        if (stop + kStep <= end) {
#pragma clang loop unroll(disable)
          do store(out + i, Vec<Bits, kStep>(key));
          while ((i += kStep) < stop);
        } else {
          for (; i < stop; ++i) out[i] = key;
        }
      }
    });
  });
}
