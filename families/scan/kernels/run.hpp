// What every scan kernel is built from. The generated block supplies what a Combiner defines, the
// types In and Out, and the flags kSegmented, kExclusive and kSeeded.
//
// A row is addressed by position: 0 is where the scan starts, at either end, and steps may be
// negative. heads[position] is non-zero where the total restarts. Position 0 always restarts, and
// its flag must not be read: in a reverse scan it lies outside the tensor. With kSeeded, a total
// starts from the identity as from a first element.
//
// No kernel pads with an identity, which an inclusive scan need not have, and each applies
// combine(earlier, later) to neighbouring runs. Runs are cut by position, never by address or by
// timing, so a kernel's bits are always the same.
//
// Floating sums keep two things that a loop has: with terms that are not negative they never fall,
// and a zero changes nothing. Say that a piece of a row is scanned well if its own results have
// both. Then so is the sequence of such pieces whose results are
//
//     before + own result,    where the next piece's `before` is this piece's last result,
//
// since rounding is monotonic, and a piece that starts with zeros repeats `before`. Every level
// is built that way from the one below it: lanes, vectors, warps, tiles and chunks. So each level
// costs an addition for each element, and the `before`s of two levels may not be added first.
//
// A level rounds each term once for each of its pieces, so it has either a few dozen pieces, or a
// Carry for its `before`. That bounds the error at any length.
#pragma once

#include "families/common/kernels/carry.hpp"

template <class V>
using Mask = Like<Signed<sizeof(Acc)>, V>;

// Consecutive elements: their total since the last restart, and whether they hold one. Joining
// runs is associative, so segments need nothing else from a kernel.
template <class V>
struct Run {
  V value;
  Mask<V> restarts;  // non-zero for yes, and -1 in a vector; kept only if kSegmented
};

// `alone` where the run restarts, and else `joined`.
template <class V>
ACCY_FN V if_restarts(Run<V> run, V alone, V joined) {
  if constexpr (!kSegmented) return joined;
  const Mask<V> no = splat<Mask<V>>(0);
  // A processor blends by the sign.
  if constexpr (LanesOf<V>::kVector) return select(run.restarts < no, alone, joined);
  return select(run.restarts != no, alone, joined);
}

template <class V>
ACCY_FN Run<V> join(Run<V> earlier, Run<V> later) {
  return {if_restarts(later, later.value, combine(earlier.value, later.value)),
          kSegmented ? Mask<V>(earlier.restarts | later.restarts) : splat<Mask<V>>(0)};
}

template <class V>
ACCY_FN Carry<V> join(Carry<V> earlier, Run<V> later) {
  return {if_restarts(later, later.value, combine(earlier.low, later.value)),
          if_restarts(later, no_term<V>(), earlier.high)};
}

struct Row {
  const In* x;
  const u8* heads;
  Out* out;
};

// The walk is over x, out and heads.
ACCY_FN Row row_at(const Args& args, Index row) {
  const auto at = args.rows.at(row);
  return {args.x + at[0], args.heads + at[2], args.out + at[1]};
}
