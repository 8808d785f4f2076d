// What every scan kernel is built from: rows, and the totals of runs of their elements.
//
// A row is addressed by position: 0 is where the scan starts, at either end, and steps may be
// negative. heads[position] is non-zero where the total restarts. Position 0 always restarts, and
// its flag must not be read: in a reverse scan it lies outside the tensor.
//
// No kernel pads with an identity, which an inclusive scan need not have, and each applies
// combine(earlier, later) to neighbouring runs. Runs are cut by position, never by address or by
// timing, so a kernel's bits are always the same.
//
// A floating sum keeps two properties of a plain loop: its results never fall while the terms are
// not negative, and adding a zero changes nothing. If the scans of consecutive pieces have both, so
// does their concatenation, provided that each result is
//
//     before + the piece's own result,    where `before` is the last result of the piece before,
//
// since rounding is monotonic, and a piece that starts with zeros repeats `before`. A kernel nests
// that step in "levels": lanes, vectors, warps, tiles and chunks. So each level costs an addition
// for each element, and the `before`s of two levels may not be added to each other first.
//
// A level rounds each term once for each of its pieces. So it has either a few dozen pieces, or a
// Carry (a compensated sum) for its `before`. That bounds the error at any length.
#pragma once

#include "families/common/kernels/carry.hpp"

using given::combine, given::identity;  // the operator, as (earlier, later), and its identity<V>()
using given::In, given::Out, given::Acc;       // of x, of out, and of the totals
using given::kCommutative;                     // whether elements may be reordered
using given::kExclusive;                       // whether a result leaves out its own element
using given::kFloatSum, given::kFloatProduct;  // whether the operator adds or multiplies floats
using given::kSeeded;     // whether a total starts from the identity, as from a first element
using given::kSegmented;  // whether there are heads

template <class V>
using Mask = Like<Signed<sizeof(PartOf<Acc>)>, V>;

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
