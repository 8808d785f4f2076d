// Register-tiled matrix product. A block owns a kRows x kColumns tile of c, and goes through k in
// stages of kDepth, double-buffered: while it multiplies one stage, the next is on its way.
// With kGram the tile is all of a times its own transpose, and one stage serves as both factors.
//
// Invariant: one barrier a stage suffices. A buffer is refilled during the step after its last use,
//   and every thread has passed a barrier since that use.
// Order:     each element is summed in order of depth, whatever the tile and the alignment.
// Limits:    0 < k < 2^31; one block for each tile.
#include "families/matmul/kernels/cuda/fma_tile.cuh"

using given::InA, given::InB, given::kOrderA, given::kOrderB, given::kRows, given::kColumns,
    given::kGram;
using given::kDepth;                              // of a stage
using given::kQuadsA;                             // whether a is read in aligned quads
using given::kQuadsB;                             // whether b is read in aligned quads
using given::kResidentBlocks;                     // that a multiprocessor should hold
using given::kThreadRows, given::kThreadColumns;  // of a thread's sums
using given::kUnrolledDepths;                     // of a stage, in a round of the loop

using Tile = FmaTile<kRows, kColumns, kDepth, kThreadRows, kThreadColumns>;

ACCY_FN void accumulate(const Args& args, Tile& tile) {
  __shared__ Stage<kRows, kDepth> a_stages[2];
  __shared__ Stage<kColumns, kDepth> b_stages[2];

  const TilePosition at = position_of_tile(args, blockIdx.x);
  const Product product(args, at.batch);
  Loader<kOrderA, InA, kQuadsA, kRows, kDepth, Tile::kThreads> a(
      product.a.from(at.row, 0), lesser<Index>(args.m - at.row, kRows));
  Loader<kOrderB, InB, kQuadsB, kColumns, kDepth, Tile::kThreads> b(
      product.b.from(at.column, 0), lesser<Index>(args.n - at.column, kColumns));

  int left = product.k;
  a.fetch(left);
  if (!kGram) b.fetch(left);
  u32 turn = 0;
  do {
    a.put(a_stages[turn]);
    if (!kGram) b.put(b_stages[turn]);
    // Ahead of the barrier, where the assembler cannot delay these loads to save registers.
    left -= kDepth;
    a.fetch(left);
    if (!kGram) b.fetch(left);
    __syncthreads();
    tile.multiply<kUnrolledDepths>(
        a_stages[turn],
        kGram ? reinterpret_cast<Stage<kColumns, kDepth>&>(a_stages[turn]) : b_stages[turn]);
    turn ^= 1;
    if (ends_chain<kDepth>(is_chained(args), u32(product.k - left) / kDepth - 1))
      tile.end_chain(false);
  } while (left > 0);
  if (is_chained(args)) tile.end_chain(true);
}

ACCY_KERNEL(Tile::kThreads, kResidentBlocks) {
  Tile tile;
  accumulate(args, tile);
  const TilePosition at = position_of_tile(args, fresh_block_index());
  tile.finish(args, Product(args, at.batch), at);
}
