// A few rows times a large b, at the speed of memory. b is read once, kStreams rows side by side.
// They lie k / kStreams rows apart, so each is a long stream that the hardware's prefetcher follows
// even if rows are short. The sums wait in the workspace, in the order of their tiles. In
// chains they are the low parts of Totals.
//
// Limits: a block has every row of c, at most kMostRows; rows of b are at least kWidth long.
#include "families/matmul/kernels/cpu/blocks.hpp"
#include "families/matmul/kernels/cpu/lookahead.hpp"
#include "families/matmul/kernels/cpu/tile.hpp"

using given::InB, given::kWidth, given::kTileRows;

constexpr int kBytesAhead = 512;
constexpr int kMostRows = kTileRows == 1 ? 1 : 32;

// Calls visit(i, j, saved) for each tile of a block.
template <class Visit>
ACCY_FN void for_each_tile(const Block& block, Sum* saved, Visit visit) {
  const Index rows = lesser<Index>(block.rows, kMostRows);
#pragma nounroll
  for (Index j = 0; j < block.columns; j += kTileColumns) {
    Index i = 0;
#pragma nounroll
    do {
      [[clang::always_inline]] visit(i, j, saved);
      saved += Tile<kTileRows>::kSize;
    } while (kMostRows > 1 && (i += kTileRows) < rows);
  }
}

// Adds the steps along k at start, start + gap, and so on.
template <int Steps>
[[gnu::noinline]] static void add_steps(const Product& __restrict product,
                                        const Block& __restrict block, Index start, Index gap,
                                        Sum* __restrict workspace) {
  Sum a[kMostRows][Steps];
#pragma clang loop vectorize(disable) unroll(disable)
  for (Index i = 0; i < lesser<Index>(round_up(block.rows, kTileRows), kMostRows); ++i) {
#pragma unroll
    for (int step = 0; step < Steps; ++step) {
      a[i][step] = cast<Sum>(*product.a.at(lesser(i, block.rows - 1), start + step * gap));
    }
  }
  for_each_tile(block, workspace, [&](Index row, Index j, Sum* saved) {
    const Starts starts(block.columns - j);
    Tile<kTileRows> tile;
    tile.resume(saved);
#pragma unroll
    for (int step = 0; step < Steps; ++step) {
      const Pointer<InB> b = product.b.at(block.column + j, start + step * gap);
      tile.each([&](int i, int v) {
        if (i == 0 && bytes_for<InB>(v * kWidth) % kCacheLine == 0)
          prefetch(address_of(b + v * kWidth), kBytesAhead);
        tile.sums[i][v] = multiply_add(splat<Sums>(a[row + i][step]),
                                       load_as<Sum, kWidth>(b + starts.of[v]), tile.sums[i][v]);
      });
    }
    tile.save(saved);
  });
}

// In a block that is narrower than b, the tiles' fetching runs off the edge and not on to the next
// rows. This fetches how those begin.
ACCY_FN void fetch_beginnings(const FactorB& b, Index gap) {
#pragma nounroll
  for (int at = 0; at < kBytesAhead; at += kCacheLine) {
#pragma unroll
    for (int step = 0; step < kStreams; ++step) prefetch(address_of(b.at(0, step * gap)), at);
  }
}

ACCY_KERNEL() {
  for_each_block(args, host, [&](const Product& product, const Block& block, Index worker) {
    Sum* const workspace = static_cast<Sum*>(args.workspace) + worker * args.worker_words;
    const Index sums = round_up(block.rows, kTileRows) * round_up(block.columns, kTileColumns);
    const Chained chained = is_chained(args);
    __builtin_memset(workspace, 0, (chained ? 2 : 1) * sums * sizeof(Sum));
    const Totals totals{workspace, sums};

    const Index gap = product.k / kStreams;
#pragma nounroll
    for (Index start = 0; start < gap; ++start) {
      if (block.columns < args.n) fetch_beginnings(product.b.from(block.column, start + 1), gap);
      add_steps<kStreams>(product, block, start, gap, workspace);
      if (ends_chain<kStreams>(chained, start)) totals.carry_all();
    }
#pragma nounroll
    for (Index start = gap * kStreams; start < product.k; ++start) {
      add_steps<1>(product, block, start, 0, workspace);
    }
    if (chained) totals.settle();

    for_each_tile(block, workspace, [&](Index i, Index j, Sum* saved) {
      const Place corner{args, product, i, block.column + j};
      const int rows = lesser<Index>(block.rows - i, kTileRows);
      const Index columns = lesser<Index>(block.columns - j, kTileColumns);
      if (columns == kTileColumns) {
        return finish_block(args, product, saved, kTileColumns, i, rows, corner.column, columns);
      }
      Tile<kTileRows> tile;
      tile.resume(saved);
      tile.finish_ragged(corner, rows, columns, Starts(columns));
    });
  });
}
