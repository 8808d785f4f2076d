// What RunLengthEncode's kernels share. A head is an element that differs from the one before.
//
// Args: x has `length` elements. Those of the outputs lie `value_step` and `offset_step` apart.
#pragma once

#include "families/common/kernels/element.hpp"
#include "families/common/kernels/key_order.hpp"
#include "families/gather/kernels/count.hpp"

using given::In, given::Out, given::Offset;  // of x, the values and the offsets

using Bits = Unsigned<sizeof(In)>;

// V is Bits or, on the CPU, a vector of it.
template <class V>
ACCY_FN auto differ(V a, V b) {
  return ascending_code<In>(a) != ascending_code<In>(b);
}

ACCY_FN void write_run(const Args& args, Index run, In head, Index position) {
  args.values[run * args.value_step] = cast<Out>(head);
  args.offsets[run * args.offset_step] = Offset(position);
}

ACCY_FN void write_end(const Args& args, Index runs) {
  args.offsets[runs * args.offset_step] = Offset(args.length);
  write_count(args, runs);
}
