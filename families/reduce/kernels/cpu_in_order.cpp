// Complex totals, one after another, and each strictly in order. `args.rows` walks lines of
// `args.columns` totals, of which there are `args.items` in all.
#include "families/reduce/kernels/cpu_loop.hpp"

using given::identity;  // identity<V>() of the operator
using given::Out;       // of the results

ACCY_FN Acc total_of(const Args& args, const In* x) {
  if (args.length == 0) return identity<Acc>();
  return total_by_loop(args, x, [](Acc, Acc) { return false; });
}

ACCY_KERNEL() {
  host.parallel_for(ceil_div(args.items, args.per_task), [&](Index task) {
    const Index first = task * args.per_task;
    Index column = first % args.columns;
    Cursor row(args.rows, first / args.columns);
    for (Index left = lesser(args.per_task, args.items - first); left > 0; --left) {
      args.out[row[1] + column * args.out_column] =
          cast<Out>(total_of(args, args.x + row[0] + column * args.x_column));
      if (++column < args.columns) continue;
      column = 0;
      row.next();
    }
  });
}
