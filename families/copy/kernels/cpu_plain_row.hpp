// Copy's loop over a contiguous row, for other kernels. In, Out and kStream are defined before it.
#pragma once

#include "families/common/kernels/inputs.hpp"

using Copied = Input<0, In, Out, Reading::forward>;
using Inputs = List<Copied>;
using Acc = Out;
using Mapped = Out;
constexpr int kUnroll = 2;

template <class V>
ACCY_FN V apply(V x) {
  return x;
}

#include "families/common/kernels/cpu_row.hpp"

ACCY_FN void copy_row(const In* x, Out* out, Index count) {
  map_row(reinterpret_cast<Raw<Out>*>(out), count, Reader<Copied>(x, 1));
}
