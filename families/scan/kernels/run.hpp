// What every scan kernel is built from. The generated block supplies the types In, Acc and Out,
// combine(a, b), identity<V>(), and the flags kSegmented, kExclusive and kSeeded.
//
// A row is addressed by position: 0 is where the scan starts, at either end, and steps may be
// negative. heads[position] is non-zero where the total restarts. Position 0 always restarts, and
// its flag must not be read: in a reverse scan it lies outside the tensor.
//
// No kernel pads with an identity, which an inclusive scan need not have, and each applies
// combine(earlier, later) to neighbouring runs.
#pragma once

#include "families/common/kernels/element.hpp"

template <class V>
using Mask = Like<Signed<sizeof(Acc)>, V>;

// Consecutive elements: their total since the last restart, and whether they hold one. Joining
// runs is associative, so segments need nothing else from a kernel.
template <class V>
struct Run {
  V value;
  Mask<V> restarts;  // non-zero for yes; kept only if kSegmented
};

template <class V>
ACCY_FN Run<V> join(Run<V> earlier, Run<V> later) {
  const V both = combine(earlier.value, later.value);
  if constexpr (!kSegmented) return {both, splat<Mask<V>>(0)};
  return {select(later.restarts != splat<Mask<V>>(0), later.value, both),
          Mask<V>(earlier.restarts | later.restarts)};
}

// A run that may still be empty.
struct Prefix {
  Run<Acc> run{};
  bool empty = true;

  ACCY_FN Prefix then(Run<Acc> later) const { return {empty ? later : join(run, later), false}; }
};

// An exclusive scan's result, from the inclusive one of the position before.
template <class V, class Condition>
ACCY_FN V exclusive(V before, Condition restarts) {
  return select(restarts, identity<V>(), kSeeded ? combine(identity<V>(), before) : before);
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
