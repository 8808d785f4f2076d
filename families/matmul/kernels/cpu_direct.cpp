// Matrix product that reads both factors where they lie, for problems in which packing would not
// pay. It needs contiguous rows of b, at least kWidth long.
//
// With kStreamDepth 0, a tile goes through all of k at once, which suits what fits the cache.
// Otherwise a block of few rows goes through k in steps of kStreamDepth, keeping its sums in the
// workspace, so that a large b is read once, a few whole rows at a time.
//
// A vector that would pass the end of a row is moved back to end there: no load is masked, and
// some columns are summed twice, to the same bits.
#include "families/matmul/kernels/cpu_blocks.hpp"
#include "families/matmul/kernels/cpu_tile.hpp"

constexpr bool kStreams = kStreamDepth != 0;

// One step along k over one column of tiles.
struct Pass {
  Index start;
  Index depth;
  Index column;
  Index columns;
  Index starts[kTileVectors];
  bool stores_whole_vectors;
};

template <int Rows>
ACCY_FN void multiply_tile(const Args& args, const Product& product, const Pass& pass, Index row,
                           int rows, Sum*& saved) {
  // Missing rows repeat the last one, and are never stored.
  const In* a_rows[Rows];
#pragma unroll
  for (int i = 0; i < Rows; ++i) a_rows[i] = product.a.at(row + lesser(i, rows - 1), pass.start);
  const In* b = product.b.at(pass.column, pass.start);

  Tile<Rows> tile;
  kStreams&& pass.start != 0 ? tile.resume(saved) : tile.clear();
#pragma nounroll
  for (Index d = 0; d < pass.depth; ++d) {
    tile.each([&](int i, int v) {
      const Sum left = cast<Sum>(a_rows[i][d * product.a.depth_stride()]);
      const Sums right = load_as<Sum, kWidth>(b + d * product.b.depth_stride() + pass.starts[v]);
      tile.sums[i][v] = multiply_add(splat<Sums>(left), right, tile.sums[i][v]);
    });
  }

  if (kStreams && pass.start + pass.depth < product.k) {
    tile.save(saved);
  } else if (kFinishInRegisters && !kStreams && pass.stores_whole_vectors) {
    tile.finish(args, product, row, rows, pass.column, pass.starts);
  } else {
    tile.finish_ragged(args, product, row, rows, pass.column, pass.columns, pass.starts);
  }
  if (kStreams) saved += tile.kSize;
}

ACCY_FN void multiply_block(const Args& __restrict args, const Product& __restrict product,
                            const Block& block, Sum* workspace) {
  Pass pass{};
  do {
    pass.depth = kStreams ? lesser<Index>(kStreamDepth, product.k - pass.start) : product.k;
    Sum* saved = workspace;
    for (Index j = 0; j < block.columns; j += kTileColumns) {
      pass.column = block.column + j;
      pass.columns = lesser<Index>(block.columns - j, kTileColumns);
#pragma unroll
      for (int v = 0; v < kTileVectors; ++v) {
        pass.starts[v] = lesser<Index>(v * kWidth, pass.columns - kWidth);
      }
      // Writing a column twice is harmless unless c is read, or the column is another worker's.
      pass.stores_whole_vectors =
          pass.columns == kTileColumns || (!kReadsC && block.columns >= kWidth);

      if constexpr (kStreams) {
        const In* b = product.b.at(pass.column, pass.start);
        const Index stride = product.b.depth_stride() * Index(sizeof(In));
#pragma unroll
        for (int d = 0; d < kStreamDepth; ++d) {
#pragma unroll
          for (int at = 0; at < int(kTileColumns * sizeof(In)); at += kLineBytes) {
            prefetch(b, (kStreamDepth + d) * stride + at);
          }
        }
      }
      for (Index i = 0; i < block.rows;) {
        const bool is_short = takes_short_tile(block.rows - i);
        const int rows = lesser<Index>(block.rows - i, is_short ? kShortRows : kTileRows);
        if (is_short) {
          multiply_tile<kShortRows>(args, product, pass, block.row + i, rows, saved);
        } else {
          multiply_tile<kTileRows>(args, product, pass, block.row + i, rows, saved);
        }
        i += rows;
      }
    }
    pass.start += pass.depth;
  } while (kStreams && pass.start < product.k);
}

ACCY_KERNEL() {
  for_each_block(args, host, [&](const Product& product, const Block& block, Index worker) {
    multiply_block(args, product, block,
                   static_cast<Sum*>(args.workspace) + worker * args.worker_words);
  });
}
