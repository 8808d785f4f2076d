// Matrix product over packed panels, after Goto and van de Geijn (2008).
//
// A worker owns a block of c, and goes through k in steps of block_depth. For each step it packs a
// strip of b that fits the L2 cache, and sweeps it with a few rows of a at a time, which stay in
// L1. Rows of a that are contiguous and of the sum's type are read in place; others are packed once
// for all the strips. Between steps the sums wait in the workspace, in the order of their tiles, so
// c is written once, from registers.
#include "families/matmul/kernels/cpu_blocks.hpp"
#include "families/matmul/kernels/cpu_pack.hpp"
#include "families/matmul/kernels/cpu_tile.hpp"

// Fetches a block that will be needed soon, one cache line at a time, so that memory works while
// the tiles do. The block is `runs` contiguous runs, `stride` bytes apart.
class Lookahead {
 public:
  Lookahead() = default;
  ACCY_FN Lookahead(const void* start, Index run_bytes, Index runs, Index stride)
      : at_(reinterpret_cast<u64>(start)),
        run_end_(at_ + run_bytes),
        run_bytes_(run_bytes),
        stride_(stride),
        runs_(runs) {}

  ACCY_FN bool done() const { return runs_ <= 0; }
  ACCY_FN void advance() {
    prefetch(nullptr, at_);
    at_ += kLineBytes;
    if (at_ < run_end_) [[likely]]
      return;
    if (--runs_ > 0) run_end_ += stride_;
    at_ = run_end_ - run_bytes_;
  }

 private:
  u64 at_ = 0;
  u64 run_end_ = 0;
  Index run_bytes_ = 0;
  Index stride_ = 0;
  Index runs_ = 0;
};

// One step along k over one strip.
struct Pass {
  const Sum* strip;  // panels of words x kTileColumns
  Index words;
  Index column;
  Index columns;
  Index a_stride;
  bool first;
  bool last;
};

// Multiplies up to Rows rows of a by every panel of the strip. Returns the end of their saved sums.
template <int Rows>
[[gnu::noinline]] static Sum* sweep(const Args& __restrict args, const Product& __restrict product,
                                    const Pass& __restrict pass, const Sum* a, Index row, int rows,
                                    Sum* saved, Lookahead& __restrict next_strip) {
  constexpr int kLineWords = kLineBytes / sizeof(Sum);
  const Sum* a_rows[Rows];
  point_at_lines(a_rows, a, pass.a_stride, rows);
  Index starts[kTileVectors];
#pragma unroll
  for (int v = 0; v < kTileVectors; ++v) starts[v] = v * kWidth;
  const Index a_bytes = pass.a_stride * Index(sizeof(Sum));
  Lookahead next_rows(a + Rows * pass.a_stride, pass.words * sizeof(Sum), kTileRows, a_bytes);

  const Sum* b = pass.strip;
  for (Index j = 0; j < pass.columns; j += kTileColumns) {
    const Index column = pass.column + j;
    Tile<Rows> tile;
    pass.first ? tile.clear() : tile.resume(saved);
    if (!pass.first || !pass.last) {
#pragma unroll
      for (int at = 0; at < tile.kSize; at += kLineWords) {
        prefetch(saved, (tile.kSize + at) * sizeof(Sum));
      }
    }
    if (pass.last && Place::kStep<kTensorC> == kUnit) {
      const Out* c = Place{args, product, row, column}.address<kTensorC>(args.c);
      const Index c_stride = row_stride(args, kTensorC) * Index(sizeof(Out));
#pragma unroll
      for (int i = 0; i < Rows; ++i) {
#pragma unroll
        for (int end = kTileColumns * sizeof(Out); end > 0; end -= kLineBytes) {
          prefetch(c, i * c_stride + end - 1);
        }
      }
    }

    const auto step = [&](Index word) __attribute__((always_inline)) {
      tile.each([&](int i, int v) {
        tile.sums[i][v] = multiply_add_words(splat<Sums>(a_rows[i][word]),
                                             load<kWidth>(b + v * kWidth), tile.sums[i][v]);
      });
      b += kTileColumns;
    };
    Lookahead& wanted = !next_rows.done() || next_strip.done() ? next_rows : next_strip;
    Lookahead ahead = wanted;
    Index word = 0;
#pragma nounroll
    for (; word + 4 <= pass.words; word += 4) {
      ahead.advance();
#pragma unroll
      for (int u = 0; u < 4; ++u) step(word + u);
    }
#pragma nounroll
    for (; word < pass.words; ++word) step(word);
    wanted = ahead;

    const Index columns = lesser<Index>(pass.columns - j, kTileColumns);
    if (!pass.last) {
      tile.save(saved);
    } else if (kFinishInRegisters && Rows == kTileRows && columns == kTileColumns) {
      tile.finish(args, product, row, rows, column, starts);
    } else {
      Sum spilled[tile.kSize];
      tile.save(spilled);
      finish_block(args, product, spilled, kTileColumns, row, rows, column, columns);
    }
    if (!pass.first || !pass.last) saved += tile.kSize;
  }
  return saved;
}

// The source of the strip that follows the one at (column j, depth start), if it is contiguous.
ACCY_FN Lookahead strip_after(const Args& args, const Product& product, const Block& block, Index j,
                              Index start) {
  if ((j += args.strip_columns) >= block.columns) {
    j = 0;
    start += args.block_depth;
  }
  if (kOrderB == kStrided || start >= product.k) return {};
  const Index columns = lesser(args.strip_columns, block.columns - j);
  const Index depth = lesser(args.block_depth, product.k - start);
  const In* first = product.b.at(block.column + j, start);
  constexpr Index kBytes = sizeof(In);
  if (kOrderB == kAlongOuter) {
    return {first, columns * kBytes, depth, product.b.depth_stride() * kBytes};
  }
  return {first, depth * kBytes, columns, product.b.outer_stride() * kBytes};
}

ACCY_FN void multiply_block(const Args& args, const Product& product, const Block& block,
                            Sum* workspace) {
  Sum* const strip = workspace;
  Sum* const packed_a = workspace + args.packed_a_offset;
  for (Index start = 0; start < product.k; start += args.block_depth) {
    const Index depth = lesser(args.block_depth, product.k - start);
    const Index words = ceil_div(depth, kWordDepth);
    const auto a_block = product.a.from(block.row, start);
    const Sum* a = reinterpret_cast<const Sum*>(a_block.data);
    Index a_stride = a_block.outer_stride();
    if constexpr (kPacksA) {
      a = packed_a;
      a_stride = args.packed_a_stride;
      pack<kAlongDepth>(WordBlock<kOrderA>{a_block, block.rows, depth}, block.rows, a_stride,
                        [=](Index row, Index word) { return packed_a + row * a_stride + word; });
    }

    Sum* saved = workspace + args.saved_offset;
    for (Index j = 0; j < block.columns; j += args.strip_columns) {
      const Pass pass{.strip = strip,
                      .words = words,
                      .column = block.column + j,
                      .columns = lesser(args.strip_columns, block.columns - j),
                      .a_stride = a_stride,
                      .first = start == 0,
                      .last = start + depth == product.k};
      pack<kAlongOuter>(WordBlock<kOrderB>{product.b.from(pass.column, start), pass.columns, depth},
                        round_up(pass.columns, kTileColumns), kTileColumns,
                        [=](u64 column, Index word) {
                          const u64 panel = column / kTileColumns;
                          return strip + (panel * (words - 1) + word) * kTileColumns + column;
                        });
      Lookahead next_strip;
      bool looking = false;
      for (Index i = 0; i < block.rows;) {
        // The last few sweeps are enough to fetch a strip. Any earlier, it would be evicted again.
        if (!looking && block.rows - i <= 6 * kTileRows) {
          next_strip = strip_after(args, product, block, j, start);
          looking = true;
        }
        const bool is_short = takes_short_tile(block.rows - i);
        const int rows = lesser<Index>(block.rows - i, is_short ? kShortRows : kTileRows);
        saved = (is_short ? sweep<kShortRows> : sweep<kTileRows>)(args, product, pass,
                                                                  a + i * a_stride, block.row + i,
                                                                  rows, saved, next_strip);
        i += rows;
      }
    }
  }
}

ACCY_KERNEL() {
  for_each_block(args, host, [&](const Product& product, const Block& block, Index worker) {
    multiply_block(args, product, block,
                   static_cast<Sum*>(args.workspace) + worker * args.worker_words);
  });
}
