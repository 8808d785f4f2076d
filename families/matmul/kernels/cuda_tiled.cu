// Register-tiled matrix product. A block owns a kRows x kColumns tile of c, and goes through k in
// stages of kDepth, double-buffered: while it multiplies one stage, the next is on its way.
//
// Invariant: one barrier a stage suffices. A buffer is refilled during the step after its last use,
//   and every thread has passed a barrier since that use.
// Order:     each element is summed in order of depth, whatever the tile and the alignment.
// Limits:    0 < k < 2^31; one block for each tile.
#include "families/matmul/kernels/cuda_tile.cuh"

using Tile = FmaTile<kRows, kColumns, kThreadRows, kThreadColumns>;

ACCY_FN void accumulate(const Args& args, Tile& tile) {
  __shared__ struct {
    Stage<kRows, kDepth> a;
    Stage<kColumns, kDepth> b;
  } stages[2];

  const TilePosition at = position_of_tile<kRows, kColumns>(args, blockIdx.x);
  const Product product(args, at.batch);
  Loader<kOrderA, kQuadsA, kRows, kDepth, Tile::kThreads> a(product.a.from(at.row, 0),
                                                            lesser<Index>(args.m - at.row, kRows));
  Loader<kOrderB, kQuadsB, kColumns, kDepth, Tile::kThreads> b(
      product.b.from(at.column, 0), lesser<Index>(args.n - at.column, kColumns));

  int left = product.k;
  a.fetch(left);
  b.fetch(left);
  int stage = 0;
  do {
    a.put(stages[stage].a);
    b.put(stages[stage].b);
    // Ahead of the barrier, where the assembler cannot delay these loads to save registers.
    left -= kDepth;
    a.fetch(left);
    b.fetch(left);
    __syncthreads();
    tile.multiply(stages[stage].a, stages[stage].b);
    stage ^= 1;
  } while (left > 0);
}

ACCY_KERNEL(Tile::kThreads, kResidentBlocks) {
  Tile tile;
  accumulate(args, tile);

  // Read afresh, so that the position is worked out again rather than held in registers all along.
  u32 block;
  asm volatile("mov.u32 %0, %%ctaid.x;" : "=r"(block));
  const TilePosition at = position_of_tile<kRows, kColumns>(args, block);
  const Product product(args, at.batch);
  tile.for_each_quad([&](int row, int column, const Pack<Sum, kQuad>& sums) {
    finish_quad(args, product, at.row + row, at.column + column, sums);
  });
}
