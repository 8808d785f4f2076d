// A tile of c held in registers, and updated by one outer product for each step along k.
//
// Invariant: each element is summed in an order that k alone decides. A tile that is put aside
// resumes from its saved sums, or in chains at the start of one, so the bits depend neither
// on the blocking nor on the threads.
#pragma once

#include "families/common/kernels/cpu_vector.hpp"
#include "families/matmul/kernels/cpu/chains.hpp"

using given::kTileVectors;  // in a row of a register tile
using given::Out, given::kWidth;

constexpr int kTileColumns = kTileVectors * kWidth;

// Where each vector of a tile starts, with that many columns left. A vector that would pass the end
// of the row moves back to end there, so a start may be as low as 1 - kWidth.
struct Starts {
  Index of[kTileVectors];

  ACCY_FN explicit Starts(Index columns) {
#pragma unroll
    for (int v = 0; v < kTileVectors; ++v) of[v] = lesser<Index>(v * kWidth, columns - kWidth);
  }
};

template <int Rows>
struct Tile {
  static constexpr int kSize = Rows * kTileColumns;

  Sums sums[Rows][kTileVectors];

  // Calls visit(row, vector) for each register. Spelled out, which compiles faster than a loop that
  // is unrolled later.
  template <class Visit>
  ACCY_FN static void each(Visit visit) {
    each_of(visit, __make_integer_seq<Sequence, int, Rows * kTileVectors>{});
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

  ACCY_FN void add(const Sum* saved) {
    each([&](int i, int v) { sums[i][v] += load<kWidth>(saved + i * kTileColumns + v * kWidth); });
  }

  // Adds the chain that started at `depth` to the tile's Totals, which the first chain initialises,
  // and starts another. After the last, the registers hold the whole sums.
  ACCY_FN void end_chain(Sum* totals, u64 depth, bool last) {
    const u64 chain = depth / kChainDepth;
    if (chain > 0) add(totals);
    if (last) {
      if (chain >= kChainsPerCarry) add(totals + kSize);
      return;
    }
    save(totals);
    clear();
    if ((chain + 1) % kChainsPerCarry == 0) [[unlikely]] {
      if (chain < kChainsPerCarry) save(totals + kSize);
      Totals{totals, kSize}.carry_all();
    }
  }

  // Finishes the first `rows` rows straight from the registers. The rows of c are contiguous,
  // and a Hermitian one's diagonal is not among them.
  // Vectors of one tile may overlap: each row is read in full before it is written.
  ACCY_FN void finish(const Place& corner, int rows, const Starts& starts) const {
    const Args& args = corner.args;
    Raw<Out>* const to = corner.output();
    const Index stride = row_stride(args, kTensorC);
    VecOf<Raw<Out>, kCells> results[kTileVectors];
    each([&](int i, int v) {
      if (i % kRowParts != 0 || i >= rows) return;
      results[v] = Place{args, corner.product, corner.row + i, corner.column + starts.of[v]}.result(
          sums[i][v], sums[i + kRowParts - 1][v]);
      if (v < kTileVectors - 1) return;
#pragma unroll
      for (int u = 0; u < kTileVectors; ++u) {
        store(to + i / kRowParts * stride + element_column(starts.of[u]), results[u]);
      }
    });
  }

  // The same through memory, for any count of columns and any c.
  ACCY_FN void finish_ragged(const Place& corner, int rows, Index columns,
                             const Starts& starts) const {
    constexpr int kStride = kWidth + kTileColumns;
    Sum spilled[Rows * kStride] = {};
    each([&](int i, int v) { store(spilled + i * kStride + kWidth + starts.of[v], sums[i][v]); });
    finish_block(corner.args, corner.product, spilled + kWidth, kStride, corner.row, rows,
                 corner.column, columns);
  }

 private:
  template <class Visit, int... Registers>
  ACCY_FN static void each_of(Visit& visit, Sequence<int, Registers...>) {
    [[clang::always_inline]] (visit(Registers / kTileVectors, Registers % kTileVectors), ...);
  }
};
