// Takes the first k of each row's argsort, which is in `values`.
#include "families/sort/kernels/topk.hpp"

using given::kResultsPerTask;

ACCY_KERNEL() {
  const Index results = args.rows.count() * args.k;
  host.parallel_for(ceil_div(results, kResultsPerTask), [&](Index task) {
    const Index first = task * kResultsPerTask;
    Index left = lesser<Index>(kResultsPerTask, results - first);
    for (Index number = first / args.k, rank = first % args.k; left > 0; ++number, rank = 0) {
      const Row row = row_at(args, number);
#pragma clang loop unroll(disable) vectorize(disable)
      for (; rank < args.k && left > 0; ++rank, --left) {
        write_result(args, row, rank, row.values[rank], row.values[rank]);
      }
    }
  });
}
