// A tile of c held in registers, and updated by one outer product for each step along k.
//
// Invariant: each element is summed in order of depth. A tile that is put aside resumes from its
// saved sums, so the bits depend neither on the blocking nor on the threads.
#pragma once

#include "families/matmul/kernels/cpu_output.hpp"

constexpr int kTileColumns = kTileVectors * kWidth;

template <int Rows>
struct Tile {
  static constexpr int kSize = Rows * kTileColumns;

  Sums sums[Rows][kTileVectors];

  // Calls visit(row, vector) for each register.
  template <class Visit>
  ACCY_FN static void each(Visit visit) {
#pragma unroll
    for (int i = 0; i < Rows; ++i) {
#pragma unroll
      for (int v = 0; v < kTileVectors; ++v) [[clang::always_inline]]
        visit(i, v);
    }
  }

  ACCY_FN void clear() {
    each([&](int i, int v) { sums[i][v] = Sum(0); });
  }
  ACCY_FN void resume(const Sum* saved) {
    each([&](int i, int v) { sums[i][v] = load<kWidth>(saved + i * kTileColumns + v * kWidth); });
  }
  ACCY_FN void save(Sum* saved) const {
    each([&](int i, int v) { store(saved + i * kTileColumns + v * kWidth, sums[i][v]); });
  }

  // Finishes the first `rows` rows straight from the registers. Vector v starts at column
  // `column + starts[v]`, and must lie within a row of c, which is contiguous.
  ACCY_FN void finish(const Args& args, const Product& product, Index row, int rows, Index column,
                      const Index (&starts)[kTileVectors]) const {
    Raw<Out>* const to = Place{args, product, row, column}.output();
    const Index stride = row_stride(args, kTensorC);
    each([&](int i, int v) {
      if (i >= rows) return;
      const Place place{args, product, row + i, column + starts[v]};
      store(to + i * stride + starts[v], place.result(sums[i][v]));
    });
  }

  // The same through memory, for any count of columns. A start may be as low as 1 - kWidth.
  ACCY_FN void finish_ragged(const Args& args, const Product& product, Index row, int rows,
                             Index column, Index columns,
                             const Index (&starts)[kTileVectors]) const {
    constexpr int kStride = kWidth + kTileColumns;
    Sum spilled[Rows * kStride] = {};
    each([&](int i, int v) { store(spilled + i * kStride + kWidth + starts[v], sums[i][v]); });
    finish_block(args, product, spilled + kWidth, kStride, row, rows, column, columns);
  }
};

// Whether the next tile, with `left` rows to go, is of kShortRows rather than of kTileRows. Two
// short tiles beat a whole one followed by one that is nearly empty.
ACCY_FN bool takes_short_tile(Index left) {
  return kShortRows != kTileRows &&
         (left <= kShortRows || (left > kTileRows && left <= 2 * kShortRows));
}
