// Multiplying the factors where they lie. This needs contiguous rows of b, at least kWidth long.
//
// A vector that would pass the end of a row is moved back to end there: no load is masked, and
// some columns are summed twice, to the same bits.
#pragma once

#include "families/matmul/kernels/cpu/blocks.hpp"
#include "families/matmul/kernels/cpu/lookahead.hpp"
#include "families/matmul/kernels/cpu/tile.hpp"

using given::kChained, given::kReadsC, given::kWidth, given::kTileRows, given::kShortRows,
    given::kTileVectors;
using given::kFinishInRegisters;  // whether whole tiles go from registers to c
using given::kMayLookAhead;       // whether there is code to prefetch the next product
using given::kUnroll;             // steps along k in a round of the loop

// In a dense batch, fetches the next product's matrices, a few lines before each tile. Tiles do not
// go through memory in order, which leaves the hardware's prefetcher behind.
class NextProduct {
 public:
  ACCY_FN NextProduct(const Args& args, const Product& product)
      : a_(after(product.a.data, batch_stride(args, kTensorA))),
        b_(after(product.b.data, batch_stride(args, kTensorB))),
        c_(after(args.c + product.offsets[kTensorC], batch_stride(args, kTensorC))) {}

  // Args has these members only with kMayLookAhead.
  ACCY_FN void fetch_some(const auto& args) {
    if constexpr (kMayLookAhead) {
      if (!args.looks_ahead) return;
      fetch(a_, args.a_lines);
      fetch(b_, args.b_lines);
      fetch(c_, args.c_lines);
    }
  }

 private:
  template <class T>
  ACCY_FN static u64 after(const T* matrix, Index stride) {
    return reinterpret_cast<u64>(matrix) + stride * sizeof(T);
  }
  ACCY_FN static void fetch(u64& at, Index lines) {
#pragma nounroll
    for (; lines > 0; --lines, at += kCacheLine) prefetch(nullptr, at);
  }

  u64 a_;
  u64 b_;
  u64 c_;
};

// Computes up to Rows rows of a block. Each tile goes through all of k.
template <int Rows, class Left, class Right>
ACCY_FN void sweep(const Args& args, const Product& product, const Left& left, const Right& right,
                   const Block& block, Index row, int rows, NextProduct& next) {
  decltype(left.data) a[Rows];
  point_at_lines<Left::kParts>(a, left.at(row, 0), left.outer_stride(), rows);
  Index j = 0;
#pragma nounroll
  do {
    next.fetch_some(args);
    const Place corner{args, product, row, block.column + j};
    const Index columns = lesser<Index>(block.columns - j, kTileColumns);
    const Starts starts(columns);
    Tile<Rows> tile;
    tile.clear();
    const auto add_steps = [&](Index depth, Index end) __attribute__((always_inline)) {
#pragma clang loop unroll_count(kUnroll)
      do {
        Sums b[kTileVectors];
        tile.each([&](int i, int v) {
          if (i == 0) b[v] = load_as<Sum, kWidth>(right.at(corner.column + starts.of[v], depth));
          const Sum element = cast<Sum>(a[i][depth * left.depth_stride()]);
          tile.sums[i][v] = multiply_add(splat<Sums>(element), b[v], tile.sums[i][v]);
        });
      } while (++depth < end);
    };
    if constexpr (kChained) {
      alignas(kCacheLine) Sum totals[2 * Tile<Rows>::kSize];
      const Index span = is_chained(args) ? kChainDepth : product.k;
#pragma nounroll
      for (Index depth = 0; depth < product.k; depth += span) {
        add_steps(depth, lesser(depth + span, product.k));
        tile.end_chain(totals, depth, depth + span >= product.k);
      }
    } else {
      add_steps(0, product.k);
    }

    // Writing another tile's column again is harmless unless c is read: it gets the same bits.
    if (kFinishInRegisters && (!kReadsC || columns >= kWidth)) {
      tile.finish(corner, rows, starts);
    } else {
      tile.finish_ragged(corner, rows, columns, starts);
    }
  } while ((j += kTileColumns) < block.columns);
}

// With `Exact`, the tiles are known to cover the rows exactly.
template <bool Exact, class Left, class Right>
ACCY_FN void multiply_in_place(const Args& args, const Product& product, const Left& a,
                               const Right& b, const Block& block) {
  NextProduct next(args, product);
  const Index end = block.row + block.rows;
#pragma nounroll
  for (Index row = block.row; row < end;) {
    const auto rows = [&](int height) { return Exact ? height : lesser<Index>(end - row, height); };
    if (tile_height(end - row) != kTileRows) {
      sweep<kShortRows>(args, product, a, b, block, row, rows(kShortRows), next);
      row += kShortRows;
    } else {
      sweep<kTileRows>(args, product, a, b, block, row, rows(kTileRows), next);
      row += kTileRows;
    }
  }
}
