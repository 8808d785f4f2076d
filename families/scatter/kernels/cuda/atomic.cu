// Joins each value to out with an atomic instruction. A bad index is skipped, and refused.
//
// Args:  `slice` walks the values and out.
// Needs: an operator whose result is the same in any order.
#include "families/common/kernels/element.hpp"
#include "families/scatter/kernels/cuda/indices.cuh"

using given::update;  // update(address, value), atomically
using given::Word;    // what it takes an element of out for

ACCY_KERNEL(kThreads, 1) {
  for_each_element(args.count, args.slice.count(), [&](Index position, Index element) {
    const Index key = key_at(args, position);
    if (key == args.keys) return refuse_index(args, position);
    const auto at = args.slice.at(element);
    update(reinterpret_cast<Word*>(args.out) + key * args.out_step + at[1],
           cast<Word>(args.values[position * args.value_step + at[0]]));
  });
}
