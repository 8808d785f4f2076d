// Takes the first k of each row's argsort, which is in `values`.
#include "families/sort/kernels/topk.hpp"

using given::kThreads;  // of a block

ACCY_KERNEL(kThreads) {
  const Index results = args.rows.count() * args.k;
  const Index threads = Index(gridDim.x) * kThreads;
  for (Index i = Index(blockIdx.x) * kThreads + threadIdx.x; i < results; i += threads) {
    const Row row = row_at(args, i / args.k);
    const Value index = row.values[i % args.k];
    write_result(args, row, i % args.k, index, index);
  }
}
