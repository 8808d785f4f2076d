// The last resort, and the kernel for batches of tiny matrices: each element of c is one thread's
// loop over k, for any strides and sizes. One kernel serves every k, so chains are an argument.
#include "families/matmul/kernels/cuda/per_element.cuh"

using given::kReadsC, given::kThreads;

ACCY_KERNEL(kThreads) {
  const bool chained = kIsFloating<Sum> && sizeof(Sum) == 4 && args.chained;
  finish_each_element(args, [&](const Product& product, Index row, Index column) {
    // With nothing to multiply, the result is beta * c. Only adding -0 keeps its sign.
    Sum sum = kReadsC && product.k == 0 ? Sum(-0.0) : Sum(0);
    Sum high = 0;
#pragma unroll 4
    for (Index depth = 0; depth < product.k; ++depth) {
      sum = multiply_add(cast<Sum>(*product.a.at(row, depth)),
                         cast<Sum>(*product.b.at(column, depth)), sum);
      if (chained && (u32(depth) + 1) % kChainDepth == 0) carry(high, sum);
    }
    return chained ? high + sum : sum;
  });
}
