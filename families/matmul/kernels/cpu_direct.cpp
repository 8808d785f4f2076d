// Matrix product without packing, for a b that fits the cache: small problems and batches of them.
// Each tile goes through all of k at once, and is finished from its registers.
#include "families/matmul/kernels/cpu_unpacked.hpp"

// Computes up to Rows rows of a block, through all of k.
template <int Rows>
ACCY_FN void sweep(const Args& args, const Product& product, const Block& block, Index row,
                   int rows) {
  const In* a[Rows];
  point_at_lines(a, product.a.at(row, 0), product.a.outer_stride(), rows);
  Index j = 0;
  do {
    const Index column = block.column + j;
    const Index columns = lesser<Index>(block.columns - j, kTileColumns);
    const Starts starts(columns);
    Tile<Rows> tile;
    tile.clear();
    Index depth = 0;
#pragma nounroll
    do {
      multiply_step(tile, product, a, product.b.at(column, 0), starts, depth);
    } while (++depth < product.k);

    // Writing a column twice is harmless unless c is read, or the column is another worker's.
    if (kFinishInRegisters && (kReadsC ? columns == kTileColumns : block.columns >= kWidth)) {
      tile.finish(args, product, row, rows, column, starts.of);
    } else {
      tile.finish_ragged(args, product, row, rows, column, columns, starts.of);
    }
  } while ((j += kTileColumns) < block.columns);
}

ACCY_KERNEL() {
  for_each_block(args, host, [&](const Product& product, const Block& block, Index) {
    for (Index i = 0; i < block.rows;) {
      const Index left = block.rows - i;
      if (takes_short_tile(left)) {
        sweep<kShortRows>(args, product, block, block.row + i, lesser<Index>(left, kShortRows));
        i += kShortRows;
      } else {
        sweep<kTileRows>(args, product, block, block.row + i, lesser<Index>(left, kTileRows));
        i += kTileRows;
      }
    }
  });
}
