// A block's tile of c as sums in its threads' registers, for the FMA pipes.
#pragma once

#include "families/matmul/kernels/cuda/fma_loader.cuh"
#include "families/matmul/kernels/cuda/tile_order.cuh"

using given::kGram;  // whether one tile is all of a times its transpose
using given::kPart;

// Each thread holds ThreadRows x ThreadColumns sums, as quads spread evenly over the tile. A warp
// is at most 8 threads wide, so its reads of a stage are of 8 neighbouring quads, and broadcast.
template <int Rows, int Columns, int Depth, int ThreadRows, int ThreadColumns>
class FmaTile {
 public:
  static constexpr int kDown = Rows / ThreadRows;
  static constexpr int kAcross = Columns / ThreadColumns;
  static constexpr int kThreads = kDown * kAcross;

  // ptxas reads ahead as far as the code is unrolled, until it believes the registers full. It is
  // sometimes wrong, and then spills, so a tile with little room is unrolled by few depths.
  template <int Unrolled>
  ACCY_FN void multiply(Stage<Rows, Depth>& a, Stage<Columns, Depth>& b) {
    auto left = a_;
    auto right = b_;
#pragma unroll 1
    for (int depth = 0; depth < Depth; depth += Unrolled) {
#pragma unroll
      for (int step = 0; step < Unrolled; ++step) {
        Pack<Sum, kQuad> column[kRowQuads];
        Pack<Sum, kQuad> row[kColumnQuads];
#pragma unroll
        for (int q = 0; q < kRowQuads; ++q) column[q] = left.at(a, step, q * kRowStep);
#pragma unroll
        for (int q = 0; q < kColumnQuads; ++q) row[q] = right.at(b, step, q * kColumnStep);
        add_product(column, row);
      }
      if (Unrolled == Depth) break;
      left.descend(Unrolled);
      right.descend(Unrolled);
    }
  }

  // Carries the sums to their high parts. After the last chain, those become the sums.
  ACCY_FN void end_chain(bool last) {
#pragma unroll
    for (int i = 0; i < ThreadRows; ++i) {
#pragma unroll
      for (int q = 0; q < kColumnQuads; ++q) {
        if (!is_summed(i / kQuad, q)) continue;
        carry_quad(highs_[i][q], sums_[i][q]);
        if (last) sums_[i][q] = highs_[i][q];
      }
    }
  }

  // A row at a time, from copies of its sums. The code then has few copies of the epilogue, and the
  // sums are not bound to the neighbouring registers that the store of a quad needs. If they were,
  // a tenth of the products would read all three operands from one bank of registers.
  ACCY_FN void finish(const Args& args, const Product& product, const TilePosition& at) const {
#pragma unroll 1
    for (u32 i = 0; i < ThreadRows; i += kRowParts) {
      const u32 thread = fresh_thread_index();  // or every column's addresses would be kept
      const Line line = line_at(i);
#pragma unroll
      for (int q = 0; q < kColumnQuads; ++q) {
        if (!is_summed(i / kQuad, q)) continue;
        const Index row = at.row + (row_of(thread) + i / kQuad * kRowStep);
        const Index column = at.column + (column_of(thread) + q * kColumnStep);
        finish_quad(args, product, row + i % kQuad, column, line.own[q][0],
                    line.own[q][kRowParts - 1]);
        if constexpr (kPart == Part::symmetric) {
          finish_quad<true>(args, product, column + i % kQuad, row, line.turned[q][0],
                            line.turned[q][kRowParts - 1]);
        }
      }
    }
  }

 private:
  static constexpr int kRowQuads = ThreadRows / kQuad;
  static constexpr int kColumnQuads = ThreadColumns / kQuad;
  static constexpr int kRowStep = kDown * kQuad;
  static constexpr int kColumnStep = kAcross * kQuad;
  static constexpr u32 kWarpAcross = kAcross < 8 ? kAcross : 8;
  static constexpr u32 kWarpsAcross = kAcross / kWarpAcross;
  static_assert(kDown % (kWarp / kWarpAcross) == 0);

  ACCY_FN void add_product(const Pack<Sum, kQuad>* column, const Pack<Sum, kQuad>* row) {
#pragma unroll
    for (int i = 0; i < ThreadRows; ++i) {
#pragma unroll
      for (int j = 0; j < ThreadColumns; ++j) {
        if (!is_summed(i / kQuad, j / kQuad)) continue;
        Sum& sum = sums_[i][j / kQuad][j % kQuad];
        sum = multiply_add(column[i / kQuad][i % kQuad], row[j / kQuad][j % kQuad], sum);
      }
    }
  }

  // A row of cells of each square of sums, and of that square's transpose.
  struct Line {
    Pack<Sum, kQuad> own[kColumnQuads][kRowParts];
    Pack<Sum, kQuad> turned[kColumnQuads][kRowParts];
  };

  // By bisection over constants, since registers cannot be indexed.
  template <int First = 0, int Count = ThreadRows>
  ACCY_FN Line line_at(u32 index) const {
    if constexpr (Count > kRowParts) {
      return (index & Count / 2) == 0 ? line_at<First, Count / 2>(index)
                                      : line_at<First + Count / 2, Count / 2>(index);
    } else {
      Line line;
#pragma unroll
      for (int j = 0; j < ThreadColumns; ++j) {
        const int q = j / kQuad;
#pragma unroll
        for (int p = 0; p < kRowParts; ++p) {
          line.own[q][p][j % kQuad] = sums_[First + p][q][j % kQuad];
          line.turned[q][p][j % kQuad] =
              sums_[First / kQuad * kQuad + j % kQuad][q][First % kQuad + p];
        }
      }
      // Keeps these branches from becoming selects, or one load from an array in memory.
      asm volatile("// row %0" ::"n"(First));
      return line;
    }
  }

  // A tile that is all of c leaves out the squares of sums that no thread has within the half.
  ACCY_FN static constexpr bool is_summed(int row_quad, int column_quad) {
    return !kGram ||
           meets_part(row_quad * kRowStep, column_quad * kColumnStep, kRowStep, kColumnStep);
  }

  // Of a thread's first quad.
  ACCY_FN static int row_of(u32 thread) {
    return kQuad *
           (thread / kWarp / kWarpsAcross * (kWarp / kWarpAcross) + thread % kWarp / kWarpAcross);
  }
  ACCY_FN static int column_of(u32 thread) {
    return kQuad * (thread / kWarp % kWarpsAcross * kWarpAcross + thread % kWarpAcross);
  }

  typename Stage<Rows, Depth>::Cursor a_{0, row_of(threadIdx.x)};
  typename Stage<Columns, Depth>::Cursor b_{0, column_of(threadIdx.x)};
  Pack<Sum, kQuad> sums_[ThreadRows][kColumnQuads] = {};
  Pack<Sum, kQuad> highs_[ThreadRows][kColumnQuads] = {};  // only with kChained
};
