// A few rows times a matrix that is contiguous along k, as dot products; and the Gram matrix of
// those rows, which is the same with the rows in place of the matrix.
//
// The rows may have any layout. They are packed block_depth steps at a time, into a buffer that
// stays in L2. Four columns at a time stay in L1 while the rows pass by, and the totals of each
// step are added to the block's sums in the workspace. Tiles are small, so few of them overhang the
// diagonal. The order of the additions depends only on k and block_depth.
//
// Args has where a worker's packed rows lie in its workspace, and whether to prefetch: looks_ahead.
// Limits: the whole of k is at least kWidth. For a part of c, a block is a whole product.
#include "families/matmul/kernels/cpu/chains.hpp"
#include "families/matmul/kernels/cpu/dot_tile.hpp"
#include "families/matmul/kernels/cpu/lookahead.hpp"
#include "families/matmul/kernels/cpu/pack.hpp"

using given::InB, given::kPart, given::kWidth, given::kTileRows, given::kShortRows;

constexpr int kTileColumns = 4;
constexpr bool kIsGram = kPart != Part::all;
// Each lane has a chain of its own.
constexpr int kChainSpan = kChainDepth * kWidth;
using Column = If<kIsGram, Sum, InB>;
// Columns that are read in place may be pairs.
constexpr int kPartsB = kIsGram ? 1 : FactorB::kParts;

template <class T>
ACCY_FN auto line_of(const T* const (&b)[kTileColumns], int j) {
  if constexpr (kPartsB == 2) {
    return PartLine<T>{b[j - j % 2], j % 2};
  } else {
    return b[j];
  }
}

// Fetches a matrix's next four columns side by side, evenly over the tiles of the present four.
struct NextColumns {
  Index offset;  // from the present ones, in bytes
  Index step;

  ACCY_FN bool done() const { return step == 0; }
  ACCY_FN static Index stop(Index, Index end) { return end; }
  ACCY_FN void advance(const Column* const (&b)[kTileColumns]) {
#pragma unroll
    for (int j = 0; j < kTileColumns; j += kPartsB) prefetch(b[j], offset);
    offset += step;
  }
};

// Fetches the rows that the next step packs, in the first rounds of each tile. Lines that were
// asked for all at once would come more slowly than the tiles go, and stall them.
struct NextRows : Lookahead {
  Index lines_per_tile;

  ACCY_FN NextRows(const Lookahead& rows, Index tiles)
      : Lookahead(rows), lines_per_tile(ceil_div(rows.lines(), tiles)) {}

  ACCY_FN Index stop(Index at, Index end) const {
    return lesser(at + lines_per_tile * kWidth, end);
  }
  ACCY_FN void advance(const Column* const (&)[kTileColumns]) { Lookahead::advance(); }
};

template <int Rows, class Next>
[[gnu::noinline]] static void add_tile(const Sum* first_row, Index stride, int rows,
                                       const Column* const (&__restrict b)[kTileColumns],
                                       Index depth, Next& __restrict next, Sum* sums,
                                       Index sums_stride, Chained chained) {
  const Sum* a[Rows];
  point_at_lines(a, first_row, stride, rows);
  const decltype(line_of(b, 0)) columns[] = {line_of(b, 0), line_of(b, 1), line_of(b, 2),
                                             line_of(b, 3)};
  Index at = 0;
#pragma nounroll
  do {
    const Index end = chained ? lesser(at + kChainSpan, depth) : depth;
    DotTile<Rows, kTileColumns> tile;
    if (!next.done()) {
      Next ahead = next;
#pragma nounroll
      for (const Index stop = next.stop(at, end); at + kWidth <= stop; at += kWidth) {
        ahead.advance(b);
        tile.add(a, columns, at);
      }
      next = ahead;
    }
#pragma unroll 2
    for (; at + kWidth <= end; at += kWidth) tile.add(a, columns, at);
    if (at < end) tile.add_last(a, columns, end, end - at);
    at = end;
    Sum* row = sums;
#pragma unroll
    for (int i = 0; i < Rows; ++i, row += sums_stride) store(row, load<4>(row) + tile.totals(i));
  } while (at < depth);
}

// Adds the rows [first, end) times four columns to their sums.
template <class Next>
ACCY_FN void add_columns(const PackedRows& a, Index first, Index end,
                         const Column* const (&b)[kTileColumns], Index depth, Next& next, Sum* sums,
                         Index stride, Chained chained) {
#pragma nounroll
  for (Index i = first; i < end;) {
    const int height = tile_height(end - i);
    (height == kTileRows ? add_tile<kTileRows, Next>
                         : add_tile<kShortRows, Next>)(a.at(i, 0), a.stride,
                                                       lesser<Index>(end - i, height), b, depth,
                                                       next, sums + i * stride, stride, chained);
    i += height;
  }
}

ACCY_FN Lookahead rows_after(const Args& args, const Product& product, const Block& block,
                             Index start) {
  if (!args.looks_ahead) return Lookahead::none(&args);
  FactorA a = product.a;
  if ((start += args.block_depth) >= product.k) {
    if (batch_stride(args, kTensorA) == 0) return Lookahead::none(&args);
    a.data += batch_stride(args, kTensorA);
    start = 0;
  }
  return Lookahead::over(a.from(block.row, start), block.rows,
                         lesser(args.block_depth, product.k - start));
}

[[gnu::noinline]] static void multiply_block(const Args& __restrict args,
                                             const Product& __restrict product,
                                             const Block& __restrict block, Sum* sums) {
  const Index stride = round_up(block.columns, kTileColumns);
  const Totals totals{sums, round_up((block.rows + kTileRows) * stride, kWidth)};
  const Chained chained = is_chained(args);
  __builtin_memset(sums, 0, (chained ? 2 : 1) * totals.count * sizeof(Sum));
  const Index chains_per_step = ceil_div(args.block_depth, kChainSpan);
  Index chains = 0;  // since the last carry
  const PackedRows a{sums + args.packed_a_offset, args.packed_a_stride};
  const Index step = args.looks_ahead ? ceil_div(Index(kWidth * kPartsB * sizeof(InB)),
                                                 ceil_div(block.rows, kTileRows))
                                      : 0;
  const Index gram_tiles = ceil_div(block.rows * block.rows, 2 * kTileRows * kTileColumns);
  for (Index start = 0; start < product.k; start += args.block_depth) {
    const Index depth = lesser(args.block_depth, product.k - start);
    pack(product.a.from(block.row, start), block.rows, block.rows, depth, a);
    NextRows next_rows(rows_after(args, product, block, start), gram_tiles);

#pragma nounroll
    for (Index j = 0; j < block.columns; j += kTileColumns) {
      const Index columns = lesser<Index>(block.columns - j, kTileColumns);
      const Column* b[kTileColumns];
      if (kIsGram) {
        point_at_lines(b, reinterpret_cast<const Column*>(a.at(j, 0)), a.stride, columns);
        add_columns(a, block.first_row(j), block.end_row(j + columns), b, depth, next_rows,
                    sums + j, stride, chained);
      } else {
        const auto matrix = product.b.from(block.column + j, start);
        point_at_lines<kPartsB>(b, reinterpret_cast<const Column*>(matrix.data),
                                matrix.outer_stride(), columns);
        NextColumns next{kTileColumns * matrix.outer_stride() * Index(sizeof(InB)), step};
        add_columns(a, 0, block.rows, b, depth, next, sums + j, stride, chained);
      }
    }
    if (chained && (chains += chains_per_step) + chains_per_step > kChainsPerCarry) {
      totals.carry_all();
      chains = 0;
    }
  }
  if (chained) totals.settle();
  finish_block(args, product, sums, stride, block.row, block.rows, block.column, block.columns);
}

ACCY_KERNEL() {
  for_each_block(args, host, [&](const Product& product, const Block& block, Index worker) {
    multiply_block(args, product, block,
                   static_cast<Sum*>(args.workspace) + worker * args.worker_words);
  });
}
