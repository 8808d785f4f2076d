// Register-tiled matrix product. A block owns a kRows x kColumns tile of c, and goes through k in
// stages of kDepth, double-buffered: while it multiplies one stage, the next is on its way.
//
// Invariant: one barrier a stage suffices. A buffer is refilled during the step after its last use,
//   and every thread has passed a barrier since that use.
// Order:     each element is summed in order of depth, whatever the tile and the alignment.
// Limits:    k > 0; one block for each tile.
#include "families/matmul/kernels/cuda_tile.cuh"

using Tile = FmaTile<kRows, kColumns, kThreadRows, kThreadColumns>;

ACCY_KERNEL(Tile::kThreads, kResidentBlocks) {
  __shared__ Stage<kRows, kDepth> a_stages[2];
  __shared__ Stage<kColumns, kDepth> b_stages[2];

  const TilePosition at = position_of_tile<kRows, kColumns>(args, blockIdx.x);
  const Product product(args, at.batch);
  Loader<kOrderA, kQuadsA, kRows, kDepth, Tile::kThreads> a(product.a.from(at.row, 0),
                                                            lesser<Index>(args.m - at.row, kRows));
  Loader<kOrderB, kQuadsB, kColumns, kDepth, Tile::kThreads> b(
      product.b.from(at.column, 0), lesser<Index>(args.n - at.column, kColumns));

  Index left = product.k;
  const auto fetch = [&] {
    a.fetch(lesser<Index>(left, kDepth));
    b.fetch(lesser<Index>(left, kDepth));
  };
  Tile tile;
  fetch();
  for (int stage = 0; left > 0; stage ^= 1) {
    a.put(a_stages[stage]);
    b.put(b_stages[stage]);
    __syncthreads();
    left -= kDepth;
    fetch();
    tile.multiply(a_stages[stage], b_stages[stage]);
  }

  tile.for_each_quad([&](int row, int column, const Pack<Sum, kQuad>& sums) {
    finish_quad(args, product, at.row + row, at.column + column, sums);
  });
}
