// Matrix product over packed panels, after Goto and van de Geijn (2008).
//
// A worker owns a block of c, and goes through k in steps of block_depth. For each step it packs a
// strip of b that fits the L2 cache, and sweeps it with a few rows of a at a time, which stay in
// L1. Rows of a that are contiguous and of the sum's type are read in place; others are packed once
// for all the strips. Between steps the sums wait in the workspace, in the order of their tiles, so
// c is written once, from registers. For a part of c, only the tiles that meet its half are summed.
//
// Args has strip_columns, and where a worker's packed rows and saved sums lie in its workspace.
// Limit: in chains, block_depth is a whole number of chains.
#include "families/matmul/kernels/cpu/lookahead.hpp"
#include "families/matmul/kernels/cpu/pack_weights.hpp"
#include "families/matmul/kernels/cpu/tile.hpp"

using given::kFinishInRegisters;  // whether whole tiles go from registers to c
using given::kPacksA;             // whether a is copied before it is multiplied
using given::Out, given::kPart, given::kChained, given::kWidth, given::kTileRows, given::kShortRows;

constexpr int kTileSize = kTileRows * kTileColumns;
// Rows of a that are read in place may be pairs.
constexpr int kPartsA = kPacksA ? 1 : FactorA::kParts;
alignas(kCacheLine) constexpr Sum kZeros[kTileSize] = {};

// One step along k over one strip.
struct Pass {
  Panels<kTileColumns> strip;
  Index start;
  Index words;
  Index column;
  Index columns;
  Index a_stride;
  bool first;
  bool last;
  Chained chained;
};

// Adds the steps [word, end) of some rows times a panel, and moves `b` past them.
template <int Rows>
ACCY_FN void add_words(Tile<Rows>& tile, const Sum* const* __restrict a, const Sum*& b, Index word,
                       Index end, Lookahead& ahead) {
  const auto step = [&]() __attribute__((always_inline)) {
    tile.each([&](int i, int v) {
      tile.sums[i][v] = multiply_add_words(splat<Sums>(a[i][word * kPartsA]),
                                           load<kWidth>(b + v * kWidth), tile.sums[i][v]);
    });
    b += kTileColumns;
    ++word;
  };
  // A chain has few enough rounds that its end is predicted.
  constexpr int kRound = kChained ? 8 : 4;
#pragma nounroll
  while (word + kRound <= end) {
#pragma unroll
    for (int u = 0; u < kRound; ++u) {
      if (u % 4 == 0) ahead.advance();
      step();
    }
  }
#pragma nounroll
  while (word < end) step();
}

// Adds the product of some rows and a panel to the sums that are `saved`. After the last pass they
// go to c if `corner` says where, and else to `spilled`.
template <int Rows>
[[gnu::noinline]] static void multiply_tile(const Sum* const* __restrict a, const Sum* b,
                                            const Pass& __restrict pass,
                                            Lookahead& __restrict lookahead, Sum* saved,
                                            Sum* spilled, const Place* corner) {
  Tile<Rows> tile;
  Lookahead ahead = lookahead;
  if constexpr (kChained) {
    const Chained chained = pass.chained;
    const Index span = chained ? kChainDepth : pass.words;
    chained || pass.first ? tile.clear() : tile.resume(saved);
#pragma nounroll
    for (Index word = 0; word < pass.words; word += span) {
      add_words(tile, a, b, word, lesser(word + span, pass.words), ahead);
      if (chained) tile.end_chain(saved, pass.start + word, pass.last && word + span >= pass.words);
    }
    lookahead = ahead;
    if (chained && !pass.last) return;
  } else {
    tile.resume(pass.first ? kZeros : saved);
    add_words(tile, a, b, 0, pass.words, ahead);
    lookahead = ahead;
  }
  if (!kFinishInRegisters || corner == nullptr) return tile.save(pass.last ? spilled : saved);
  tile.finish(*corner, Rows, Starts(kTileColumns));
}

// Prefetches what finishing a tile will touch. To find the extras, it stands in for a Place in an
// epilogue whose value is dropped.
struct TileFetcher : Place {
  int rows;

  template <int Which, class T>
  ACCY_FN void fetch(const T* tensor) const {
    const Index stride = row_stride(args, Which);
    if (kStep<Which> != ColumnStep::unit || (Which != kTensorC && stride == 0)) return;
    const T* line = address<Which>(tensor);
#pragma nounroll
    for (int i = 0; i < rows; i += kRowParts, line += stride) {
#pragma unroll
      for (int at = kTileVectors * kCells * sizeof(T); at > 0; at -= kCacheLine)
        prefetch(line, at - 1);
    }
  }

  template <int Which, class To, class T>
  ACCY_FN VecOf<To, kCells> read(const T* tensor) const {
    fetch<Which>(tensor);
    return {};
  }

  ACCY_FN void fetch_all() const {
    fetch<kTensorC>(args.c);
    given::apply_epilogue(VecOf<given::Acc, kCells>{}, args, *this);
  }
};

// Multiplies up to `height` rows of a by the strip's panels. Returns the end of their saved sums.
[[gnu::noinline]] static Sum* sweep(const Args& __restrict args, const Product& __restrict product,
                                    const Pass& __restrict pass, const Sum* a, Index row, int rows,
                                    int height, Sum* saved, Lookahead& __restrict next_strip) {
  const Sum* a_rows[kTileRows];
  point_at_lines<kPartsA>(a_rows, a, pass.a_stride, rows);
  Lookahead next_rows(a + height * pass.a_stride, pass.words * kPartsA * sizeof(Sum),
                      kTileRows / kPartsA, pass.a_stride * kPartsA * sizeof(Sum));
  const Index size = pass.first && pass.last ? 0 : height * kTileColumns;
  const Index pitch = pass.chained ? 2 * size : size;
  alignas(kCacheLine) Sum spilled[kTileSize + kWidth];

  const Index skipped =
      kPart == Part::upper ? greater<Index>(row - pass.column, 0) / kTileColumns : 0;
  const Index end = kSumsLower ? lesser(pass.columns, row + rows - pass.column) : pass.columns;
  const Sum* panel = pass.strip.at(skipped * kTileColumns, 0);
#pragma nounroll
  for (Index j = skipped * kTileColumns; j < end; j += kTileColumns, panel += pass.strip.stride) {
    const Place corner{args, product, row, pass.column + j};
    const Index columns = lesser<Index>(pass.columns - j, kTileColumns);
#pragma nounroll
    for (Index at = pitch; at < pitch + size; at += kCacheLine / sizeof(Sum)) prefetch(saved + at);
    if (pass.last) TileFetcher{corner, rows}.fetch_all();

    const bool whole = rows == height && columns == kTileColumns &&
                       is_written(row, corner.column + kTileColumns - 1) &&
                       is_written(row + rows - 1, corner.column);
    const bool in_registers = kFinishInRegisters && pass.last && whole;
    (height == kTileRows
         ? multiply_tile<kTileRows>
         : multiply_tile<kShortRows>)(a_rows, panel, pass,
                                      !next_rows.done() || next_strip.done() ? next_rows
                                                                             : next_strip,
                                      saved, spilled, in_registers ? &corner : nullptr);
    if (pass.last && !in_registers) {
      finish_block(args, product, spilled, kTileColumns, row, rows, corner.column, columns);
    }
    saved += pitch;
  }
  return saved;
}

// The source of the strip that follows the one at (column j, depth start).
ACCY_FN Lookahead strip_after(const Args& args, const Product& product, const Block& block, Index j,
                              Index start) {
  FactorB b = product.b;
  if ((j += args.strip_columns) >= block.columns) {
    j = 0;
    start += args.block_depth;
  }
  if (start >= product.k) {
    if (batch_stride(args, kTensorB) == 0) return Lookahead::none(&args);
    b.data = b.data + batch_stride(args, kTensorB);
    start = 0;
  }
  return Lookahead::over(b.from(block.column + j, start),
                         lesser(args.strip_columns, block.columns - j),
                         lesser(args.block_depth, product.k - start));
}

[[gnu::noinline]] static Sum* multiply_strip(const Args& __restrict args,
                                             const Product& __restrict product,
                                             const Block& __restrict block,
                                             const Pass& __restrict pass, const Sum* a, Sum* saved,
                                             Lookahead& __restrict next_strip) {
  Lookahead idle = Lookahead::none(a);
  const Index end = block.end_row(pass.column + pass.columns);
#pragma nounroll
  for (Index row = block.first_row(pass.column); row < end;) {
    const int height = tile_height(end - row);
    // The last few sweeps are enough to fetch a strip. Any earlier, it would be evicted again.
    saved = sweep(args, product, pass, a + (row - block.row) * pass.a_stride, row,
                  lesser<Index>(end - row, height), height, saved,
                  end - row <= 6 * kTileRows ? next_strip : idle);
    row += height;
  }
  return saved;
}

[[gnu::noinline]] static void multiply_block(const Args& __restrict args,
                                             const Product& __restrict product,
                                             const Block& __restrict block, Sum* workspace) {
  for (Index start = 0; start < product.k; start += args.block_depth) {
    const Index depth = lesser(args.block_depth, product.k - start);
    const auto a_block = product.a.from(block.row, start);
    const Sum* a = reinterpret_cast<const Sum*>(address_of(a_block.data));
    Index a_stride = a_block.outer_stride();
    if constexpr (kPacksA) {
      const PackedRows rows{workspace + args.packed_a_offset, args.packed_a_stride};
      pack(a_block, block.rows, block.rows, depth, rows);
      a = rows.data;
      a_stride = rows.stride;
    }

    Sum* saved = workspace + args.saved_offset;
    const Index words = ceil_div(depth, kWordDepth);
    for (Index j = 0; j < block.columns; j += args.strip_columns) {
      // The extra row keeps the panels from starting in the same set of the cache.
      const Pass pass{.strip = {workspace, (round_up(words, kWidth) + 1) * kTileColumns},
                      .start = start,
                      .words = words,
                      .column = block.column + j,
                      .columns = lesser(args.strip_columns, block.columns - j),
                      .a_stride = a_stride,
                      .first = start == 0,
                      .last = start + depth == product.k,
                      .chained = is_chained(args)};
      pack(product.b.from(pass.column, start), pass.columns, round_up(pass.columns, kTileColumns),
           depth, pass.strip);
      Lookahead next_strip = strip_after(args, product, block, j, start);
      saved = multiply_strip(args, product, block, pass, a, saved, next_strip);
    }
  }
}

ACCY_KERNEL() {
  for_each_block(args, host, [&](const Product& product, const Block& block, Index worker) {
    if (!block.is_summed()) return;
    multiply_block(args, product, block,
                   static_cast<Sum*>(args.workspace) + worker * args.worker_words);
  });
}
