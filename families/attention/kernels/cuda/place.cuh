// What every CUDA kernel of Attention does with a head, and with one score.
#pragma once

#include "families/attention/kernels/head.hpp"

// A head whose length is out of range has no keys, and is refused. A template, since Args has a
// host only with lengths.
template <class A>
ACCY_FN Head checked_head(const A& args, Index number) {
  Head head(args, number);
  if constexpr (kHasLengths) {
    if (!head.is_valid(args)) {
      args.host.refuse("lengths holds {} for batch item {}, but k has {} keys", head.length,
                       number / args.key_heads, extent(args, kKey));
      head.length = 0;
    }
  }
  return head;
}

// Where the score expression is applied.
struct Place {
  const Args& args;
  const Head& head;
  Row row;
  Index key;

  template <int Tensor, class To, class T>
  ACCY_FN To read(const T* extra) const {
    return cast<To>(extra[head.offset(args, Tensor, row, key)]);
  }
  template <int Tensor, class T>
  ACCY_FN T position() const {
    return T(head.offset(args, Tensor, row, key));
  }

  ACCY_FN Acc score(Acc dot) const { return apply_score(fn::mul(dot, args.scale), args, *this); }
};

// Gives each lane the join of its `Lanes` neighbours.
template <int Lanes, class T, class Join>
ACCY_FN T across(T value, Join join) {
#pragma unroll
  for (int step = 1; step < Lanes; step *= 2) {
    value = join(value, __shfl_xor_sync(kAllLanes, value, step));
  }
  return value;
}
template <int Lanes, class T>
ACCY_FN T peak_across(T peak) {
  return across<Lanes>(peak, [](T a, T b) { return fmax(a, b); });
}
template <int Lanes, class T>
ACCY_FN T sum_across(T term) {
  return across<Lanes>(term, [](T a, T b) { return a + b; });
}
