// Lists the keys with their positions, for Sort. A bad index is refused, and its key sorts last.
#include "families/scatter/kernels/cuda/indices.cuh"

using given::Key, given::Position;  // of `sorted_keys` and `positions`

ACCY_KERNEL(kThreads, 1) {
  for_each_element(args.count, 1, [&](Index position, Index /*element*/) {
    const Index key = key_at(args, position);
    args.sorted_keys[position] = Key(key);
    args.positions[position] = Position(position);
    if (key == args.keys) refuse_index(args, position);
  });
}
