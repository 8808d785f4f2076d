// One row times a matrix, both contiguous along k, at the speed of memory. Nothing is packed.
//
// A tile's kTileColumns columns lie far apart, so each is a long stream that the hardware's
// prefetcher follows even if k is short. The order of the additions depends only on k and the tile.
//
// Limits: m is 1, and the whole of k is at least kWidth.
#include "families/matmul/kernels/cpu_blocks.hpp"
#include "families/matmul/kernels/cpu_dot_tile.hpp"

// Enough FMAs are in flight with this many vectors of sums for each column.
constexpr int kChains = kTileColumns == 1 ? 4 : 1;
constexpr int kGroupColumns = 64 * kTileColumns;

// Sums the columns first, first + gap, and so on. Those from `columns` on repeat the last one.
template <int Columns>
ACCY_FN void multiply_tile(const In* row, const Factor<kOrderB>& factor, Index k, Index first,
                           Index gap, Index columns, Sum* results) {
  const In* const a[] = {row};
  const In* b[Columns];
#pragma unroll
  for (int j = 0; j < Columns; ++j) b[j] = factor.at(lesser(first + j * gap, columns - 1), 0);

  DotTile<1, Columns> chains[kChains];
  Index depth = 0;
#pragma nounroll
  for (; depth + kChains * kWidth <= k; depth += kChains * kWidth) {
#pragma unroll
    for (int chain = 0; chain < kChains; ++chain) chains[chain].add(a, b, depth + chain * kWidth);
  }
#pragma nounroll
  for (; kChains > 1 && depth + kWidth <= k; depth += kWidth) chains[0].add(a, b, depth);
  if (depth < k) chains[0].add_last(a, b, k, k - depth);

  if constexpr (Columns == 1) {
#pragma unroll
    for (int chain = 1; chain < kChains; ++chain) chains[0].sums[0][0] += chains[chain].sums[0][0];
    const Vec<Sum, 2> pair = folded<2, kWidth>(chains[0].sums[0][0]);
    results[first] = pair[0] + pair[1];
  } else {
#pragma unroll
    for (int j = 0; j < Columns; j += 4) {
      const Quad totals = chains[0].totals(0, j);
#pragma unroll
      for (int lane = 0; lane < 4; ++lane) results[first + (j + lane) * gap] = totals[lane];
    }
  }
}

ACCY_KERNEL() {
  for_each_block(args, host, [&](const Product& product, const Block& block, Index) {
    Sum results[kGroupColumns + kWidth];
    for (Index group = 0; group < block.columns; group += kGroupColumns) {
      const Index column = block.column + group;
      const Index columns = lesser<Index>(block.columns - group, kGroupColumns);
      const Index gap = ceil_div(columns, kTileColumns);
#pragma nounroll
      for (Index first = 0; first < gap; ++first) {
        multiply_tile<kTileColumns>(product.a.data, product.b.from(column, 0), product.k, first,
                                    gap, columns, results);
      }
      finish_block(args, product, results, 0, 0, 1, column, columns);
    }
  });
}
