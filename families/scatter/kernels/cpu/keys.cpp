// Checks every index, and lists the keys with their positions, for Sort.
#include "families/scatter/kernels/cpu/indices.hpp"

using given::Key, given::Position;  // of `sorted_keys` and `positions`

ACCY_KERNEL() {
  if (refuses_indices(args, host)) return;
  const Index share = ceil_div(args.count, args.tasks);
  host.parallel_for(args.tasks, [&shared = args, share](Index task) {
    const Args args = shared;  // stores cannot alias a local
    const Index end = lesser(args.count, (task + 1) * share);
#pragma clang loop interleave(disable) unroll(disable)
    for (Index i = task * share; i < end; ++i) {
      args.sorted_keys[i] = Key(key_of(args.indices[i], args.keys));
      args.positions[i] = Position(i);
    }
  });
}
