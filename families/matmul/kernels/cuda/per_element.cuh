// One thread for each element of c, looping if the grid is too small.
#pragma once

#include "families/matmul/kernels/cuda/output.cuh"

using given::kThreads;  // in a block

// Finishes each element with sum_at(product, row, column).
template <class SumAt>
ACCY_FN void finish_each_element(const Args& args, SumAt sum_at) {
  const u64 count = args.batches.count() * args.m * args.n;
  for (u64 element = u64(blockIdx.x) * kThreads + threadIdx.x; element < count;
       element += u64(gridDim.x) * kThreads) {
    const u64 line = element / u64(args.n);
    const u64 batch = line / u64(args.m);
    const Index row = line - batch * args.m;
    const Index column = element - line * args.n;
    if (!is_written(row, column)) continue;
    const Product product(args, batch);
    finish_element(args, product, row, column, sum_at(product, row, column));
  }
}
