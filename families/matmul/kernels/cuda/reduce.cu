// The second half of a split along k: adds the slices' sums in order, and finishes c.
//
// Factor a holds the sums: its outer axis is the row, its depth the slice, and columns are
// contiguous.
#include "families/matmul/kernels/cuda/per_element.cuh"

using given::kThreads;

ACCY_KERNEL(kThreads) {
  finish_each_element(args, [](const Product& product, Index row, Index column) {
    Sum sum = 0;
#pragma unroll 16
    for (Index slice = 0; slice < product.k; ++slice) {
      sum += cast<Sum>(product.a.at(row, slice)[column]);
    }
    return sum;
  });
}
