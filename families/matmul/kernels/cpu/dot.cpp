// One row times a matrix, as dot products, at the speed of memory. Nothing is packed: a factor that
// is not contiguous along k fills its vectors an element at a time.
//
// A tile's kTileColumns columns lie far apart, so each is a long stream that the hardware's
// prefetcher follows even if k is short. The order of the additions depends only on k, the strides
// and the tile.
//
// Limits: m is 1, and the whole of k is at least kWidth.
#include "families/matmul/kernels/cpu/blocks.hpp"
#include "families/matmul/kernels/cpu/dot_tile.hpp"

using given::InB, given::kOrderA, given::kOrderB, given::kWidth;
using given::kTileColumns;  // dot products in a tile

// Enough FMAs are in flight with this many vectors of sums for each column.
constexpr int kChains = kTileColumns == 1 ? 4 : 1;
constexpr int kGroupColumns = 64 * kTileColumns;
// Converting 16-bit floats takes so many instructions that the core sees too few lines ahead.
constexpr bool kFetchesAhead =
    kIsHalf<InB> && kChains == 1 && kOrderA == Order::along_depth && kOrderB == Order::along_depth;
constexpr int kLinesAhead = 6;

// A strided line keeps few loads in flight, so each chain takes a part of k as a stream of its own.
// That only hinders if the steps are whole pages, which all fall in one set of the cache.
template <Order Contiguous, class In>
ACCY_FN bool wants_streams(const Factor<Contiguous, In>& line) {
  return Contiguous == Order::strided && line.depth_stride() * sizeof(In) % 4096 != 0;
}

// Sums the columns first, first + gap, and so on. Those from `columns` on repeat the last one.
template <int Columns>
ACCY_FN void multiply_tile(const FactorA& row, const FactorB& factor, Index k, Index first,
                           Index gap, Index columns, Chained chained, Sum* results) {
  const FactorA a[] = {row};
  FactorB b[Columns];
#pragma unroll
  for (int j = 0; j < Columns; ++j) b[j] = factor.from(lesser(first + j * gap, columns - 1), 0);

  constexpr int kStep = kChains * kWidth;
  DotTile<1, Columns> chains[kChains];
  Sums highs[kChains * Columns] = {};
  const auto each_sum = [&](auto visit) __attribute__((always_inline)) {
#pragma unroll
    for (int i = 0; i < kChains * Columns; ++i) {
      visit(highs[i], chains[i / Columns].sums[0][i % Columns]);
    }
  };
  const Index rounds = k / kStep;
  const bool streams = wants_streams(row) || wants_streams(factor);
  const Index apart = streams ? rounds * kWidth : kWidth;
  const Index advance = streams ? kWidth : kStep;
  const Index last = rounds * advance;
  Index depth = 0;
#pragma nounroll
  do {
    const Index end = chained ? lesser(depth + kChainDepth * advance, last) : last;
    if constexpr (kFetchesAhead) {
      constexpr int kLine = kCacheLine / sizeof(InB);
#pragma nounroll
      for (; depth + kLine <= end; depth += kLine) {
#pragma unroll
        for (const FactorB& column : b)
          __builtin_prefetch(column.at(0, depth + kLinesAhead * kLine));
#pragma unroll
        for (int i = 0; i < kLine; i += kWidth) chains[0].add(a, b, depth + i);
      }
    }
#pragma nounroll
    for (; depth < end; depth += advance) {
#pragma unroll
      for (int chain = 0; chain < kChains; ++chain) chains[chain].add(a, b, depth + chain * apart);
    }
    if (chained) each_sum([](Sums& high, Sums& low) { carry(high, low); });
  } while (depth < last);
  depth = rounds * kStep;
#pragma nounroll
  for (; kChains > 1 && depth + kWidth <= k; depth += kWidth) chains[0].add(a, b, depth);
  if (depth < k) chains[0].add_last(a, b, k, k - depth);
  if (chained) each_sum([](Sums& high, Sums& low) { low += high; });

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
        multiply_tile<kTileColumns>(product.a, product.b.from(column, 0), product.k, first, gap,
                                    columns, is_chained(args), results);
      }
      finish_block(args, product, results, 0, 0, 1, column, columns);
    }
  });
}
