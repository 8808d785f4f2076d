// Matrix product as dot products, for factors that are both contiguous along k: matrix times
// vector, and a few rows times a transposed matrix. Nothing is packed.
//
// A tile of kTileRows x kTileColumns elements keeps kChains vectors of partial sums for each, so
// that enough FMAs are in flight. The order of the additions depends only on k and the tile.
#include "families/matmul/kernels/cpu_blocks.hpp"
#include "families/matmul/kernels/cpu_output.hpp"

constexpr int kChains = kTileRows * kTileColumns >= 8 ? 1 : kTileRows * kTileColumns >= 4 ? 2 : 4;
// Whole vectors of c are finished at a time.
constexpr int kGroupColumns = kTileColumns * kWidth;

template <int N>
ACCY_FN Sum total(Vec<Sum, N> lanes) {
  if constexpr (N == 2) {
    return lanes[0] + lanes[1];
  } else {
    return total<N / 2>(lanes.lo + lanes.hi);
  }
}

ACCY_FN void multiply_tile(const Product& product, Index row, int rows, Index column, int columns,
                           Sum* results) {
  const In* a[kTileRows];
  const In* b[kTileColumns];
  point_at_lines(a, product.a.at(row, 0), product.a.outer_stride(), rows);
  point_at_lines(b, product.b.at(column, 0), product.b.outer_stride(), columns);
  // The hardware's prefetcher needs a long column to get ahead.
  const bool is_short = product.k * sizeof(In) <= 4096;
  const Index ahead = is_short ? kTileColumns * product.b.outer_stride() * Index(sizeof(In)) : 0;

  Sums sums[kChains][kTileRows][kTileColumns] = {};
  const auto step = [&](int chain, Index depth) __attribute__((always_inline)) {
#pragma unroll
    for (int i = 0; i < kTileRows; ++i) {
#pragma unroll
      for (int j = 0; j < kTileColumns; ++j) {
        sums[chain][i][j] = multiply_add(load_as<Sum, kWidth>(a[i] + depth),
                                         load_as<Sum, kWidth>(b[j] + depth), sums[chain][i][j]);
      }
    }
  };
  Index depth = 0;
#pragma nounroll
  for (; depth + kChains * kWidth <= product.k; depth += kChains * kWidth) {
#pragma unroll
    for (int j = 0; j < kTileColumns; ++j) prefetch(b[j] + depth, ahead);
#pragma unroll
    for (int chain = 0; chain < kChains; ++chain) step(chain, depth + chain * kWidth);
  }
#pragma nounroll
  for (; kChains > 1 && depth + kWidth <= product.k; depth += kWidth) step(0, depth);

  Sum totals[kTileRows][kTileColumns];
#pragma unroll
  for (int i = 0; i < kTileRows; ++i) {
#pragma unroll
    for (int j = 0; j < kTileColumns; ++j) {
#pragma unroll
      for (int chain = 1; chain < kChains; ++chain) sums[0][i][j] += sums[chain][i][j];
      totals[i][j] = total<kWidth>(sums[0][i][j]);
    }
  }
#pragma clang loop vectorize(disable) unroll(disable)
  for (; depth < product.k; ++depth) {
#pragma unroll
    for (int i = 0; i < kTileRows; ++i) {
#pragma unroll
      for (int j = 0; j < kTileColumns; ++j) {
        totals[i][j] = multiply_add(cast<Sum>(a[i][depth]), cast<Sum>(b[j][depth]), totals[i][j]);
      }
    }
  }
#pragma unroll
  for (int i = 0; i < kTileRows; ++i) {
#pragma unroll
    for (int j = 0; j < kTileColumns; ++j) results[i * kGroupColumns + j] = totals[i][j];
  }
}

ACCY_KERNEL() {
  for_each_block(args, host, [&](const Product& product, const Block& block, Index) {
    Sum results[kTileRows * kGroupColumns] = {};
    for (Index group = 0; group < block.columns; group += kGroupColumns) {
      const Index column = block.column + group;
      const Index columns = lesser<Index>(block.columns - group, kGroupColumns);
      for (Index i = 0; i < block.rows; i += kTileRows) {
        const int rows = lesser<Index>(block.rows - i, kTileRows);
#pragma nounroll
        for (Index j = 0; j < columns; j += kTileColumns) {
          multiply_tile(product, block.row + i, rows, column + j,
                        lesser<Index>(columns - j, kTileColumns), results + j);
        }
        finish_block(args, product, results, kGroupColumns, block.row + i, rows, column, columns);
      }
    }
  });
}
