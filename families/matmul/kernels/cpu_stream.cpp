// A few rows times a large b, at the speed of memory. b is read once, kDepth whole rows side by
// side, which the hardware's prefetcher follows. The sums wait in the workspace, in the order of
// their tiles.
//
// Limits: a block has every row of c; with kTileRows 1, that is one row.
#include "families/matmul/kernels/cpu_unpacked.hpp"

constexpr int kDepth = 8;

// Calls visit(i, rows, j, saved) for each tile of a block.
template <class Visit>
ACCY_FN void for_each_tile(const Block& block, Sum* saved, Visit visit) {
  const Index rows = kTileRows == 1 ? 1 : block.rows;
  for (Index j = 0; j < block.columns; j += kTileColumns) {
#pragma nounroll
    for (Index i = 0; i < rows; i += kTileRows) {
      [[clang::always_inline]] visit(i, lesser<Index>(rows - i, kTileRows), j, saved);
      saved += Tile<kTileRows>::kSize;
    }
  }
}

template <int Depth>
[[gnu::noinline]] static void add_steps(const Product product, const Block block, Index start,
                                        Sum* __restrict workspace) {
  for_each_tile(block, workspace, [&](Index i, int rows, Index j, Sum* saved) {
    const In* a[kTileRows];
    point_at_lines(a, product.a.at(i, start), product.a.outer_stride(), rows);
    const In* b = product.b.at(block.column + j, start);
    const Starts starts(block.columns - j);
    Tile<kTileRows> tile;
    tile.resume(saved);
#pragma unroll
    for (int depth = 0; depth < Depth; ++depth) multiply_step(tile, product, a, b, starts, depth);
    tile.save(saved);
  });
}

ACCY_KERNEL() {
  for_each_block(args, host, [&](const Product& product, const Block& block, Index worker) {
    Sum* const workspace = static_cast<Sum*>(args.workspace) + worker * args.worker_words;
    const Index sums = round_up(block.rows, kTileRows) * round_up(block.columns, kTileColumns);
    __builtin_memset(workspace, 0, sums * sizeof(Sum));

    Index start = 0;
    for (; start + kDepth <= product.k; start += kDepth) {
      add_steps<kDepth>(product, block, start, workspace);
    }
    for (; start < product.k; ++start) add_steps<1>(product, block, start, workspace);

    for_each_tile(block, workspace, [&](Index i, int rows, Index j, Sum* saved) {
      const Index columns = lesser<Index>(block.columns - j, kTileColumns);
      Tile<kTileRows> tile;
      tile.resume(saved);
      tile.finish_ragged(args, product, i, rows, block.column + j, columns, Starts(columns).of);
    });
  });
}
