// One thread for each element of c, looping if the grid is too small.
#pragma once

#include "families/matmul/kernels/cuda/output.cuh"

using given::kThreads;  // in a block

// Finishes each element with the sum_at(product, row, column) of each sum in its cell.
template <class SumAt>
ACCY_FN void finish_each_element(const Args& args, SumAt sum_at) {
  const u64 rows = element_row(args.m);
  const u64 columns = element_column(args.n);
  const u64 count = args.batches.count() * rows * columns;
  for (u64 element = u64(blockIdx.x) * kThreads + threadIdx.x; element < count;
       element += u64(gridDim.x) * kThreads) {
    const u64 line = element / columns;
    const u64 batch = line / rows;
    const Index row = line - batch * rows;
    const Index column = element - line * columns;
    if (!is_written(row, column)) continue;
    const Product product(args, batch);
    finish_element(args, product, row, column, joined([&](int p, int q) {
                     return sum_at(product, row * kRowParts + p, column * kColumnParts + q);
                   }));
  }
}
