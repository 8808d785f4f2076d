// A level of the merge sort. Each thread takes a piece; threads share nothing.
#include "families/sort/kernels/merge.hpp"

using given::kThreads;  // of a block

ACCY_KERNEL(kThreads) {
  const Index pieces = args.rows.count() * args.pieces_per_row;
  const Index threads = Index(gridDim.x) * kThreads;
  for (Index piece = Index(blockIdx.x) * kThreads + threadIdx.x; piece < pieces; piece += threads) {
    merge_piece(args, piece);
  }
}
