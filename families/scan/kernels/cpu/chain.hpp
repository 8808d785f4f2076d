// The running total of one thread, lane by lane.
#pragma once

#include "families/common/kernels/cpu_vector.hpp"
#include "families/scan/kernels/run.hpp"

// How many additions a floating sum's Carry takes before it is settled. No other level of these
// kernels rounds a term often, so this one can take twice the usual.
constexpr int kPageSteps = 2 * kChain;

ACCY_FN Row moved(const Args& args, Row row, Index positions) {
  return {row.x + positions * args.x_step, row.heads + positions * args.heads_step,
          row.out + positions * args.out_step};
}

// An element as it enters a total.
template <class V>
ACCY_FN Run<V> seeded(Run<V> element) {
  if constexpr (!kSeeded) return element;
  const V started = combine(identity<V>(), element.value);
  return {select(element.restarts < Mask<V>(0), started, element.value), element.restarts};
}

// An exclusive scan's result, from the inclusive one of the position before.
template <class V>
ACCY_FN V exclusive(V before, Mask<V> restarts) {
  return select(restarts < Mask<V>(0), identity<V>(), before);
}

// The running total since the start of a row or, for a floating sum, of a chunk. A kernel joins the
// next elements to low(), the Carry's low half. total() turns that run into results, and move_to()
// makes it the new low half.
template <class V>
struct Chain {
  Carry<V> carry;
  Mask<V> restarts;

  ACCY_FN static Chain of(Run<V> first) { return {Carry<V>::of(first.value), first.restarts}; }

  ACCY_FN Run<V> low() const { return {carry.low, 0}; }

  ACCY_FN Run<V> total(Run<V> run) const {
    return {if_restarts(run, run.value, Carry<V>{run.value, carry.high}.value()),
            restarts | run.restarts};
  }

  ACCY_FN void move_to(Run<V> run) {
    carry.low = run.value;
    if constexpr (kSegmented && kFloatSum) carry.high = if_restarts(run, no_term<V>(), carry.high);
    if constexpr (kSegmented) restarts |= run.restarts;
  }

  ACCY_FN void settle() { carry = carry.settled(); }
};
