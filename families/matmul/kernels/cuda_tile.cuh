// A block's tile of c: where it lies, and its sums, spread over the threads' registers.
#pragma once

#include "families/matmul/kernels/cuda_loader.cuh"

struct TilePosition {
  u32 batch;
  Index row;
  Index column;
};

// Tiles are numbered down groups of a few rows, so that the blocks that run together share their
// parts of a and b in the L2 cache.
template <int Rows, int Columns>
ACCY_FN TilePosition position_of_tile(const Args& args, u32 tile) {
  constexpr u32 kGroupRows = 8;
  const u32 down = ceil_div(u64(args.m), Rows);
  const u32 across = ceil_div(u64(args.n), Columns);
  const u32 batch = tile / (down * across);
  tile -= batch * down * across;
  const u32 first = tile / across / kGroupRows * kGroupRows;
  const u32 height = lesser(kGroupRows, down - first);
  tile -= first * across;
  return {batch, Index(first + tile % height) * Rows, Index(tile / height) * Columns};
}

// Each thread holds ThreadRows x ThreadColumns sums, as quads spread evenly over the tile. A warp
// is at most 8 threads wide, so its reads of a stage are 128 contiguous bytes, and broadcast.
template <int Rows, int Columns, int ThreadRows, int ThreadColumns>
class FmaTile {
 public:
  static constexpr int kDown = Rows / ThreadRows;
  static constexpr int kAcross = Columns / ThreadColumns;
  static constexpr int kThreads = kDown * kAcross;

  template <int Depth>
  ACCY_FN void multiply(Stage<Rows, Depth>& a, Stage<Columns, Depth>& b) {
#pragma unroll
    for (int depth = 0; depth < Depth; ++depth) {
      Pack<Sum, kQuad> left[kRowQuads];
      Pack<Sum, kQuad> right[kColumnQuads];
#pragma unroll
      for (int q = 0; q < kRowQuads; ++q) left[q] = a.quad(row_ + a.offset(depth, q * kRowStep));
#pragma unroll
      for (int q = 0; q < kColumnQuads; ++q)
        right[q] = b.quad(column_ + b.offset(depth, q * kColumnStep));
#pragma unroll
      for (int i = 0; i < ThreadRows; ++i) {
#pragma unroll
        for (int j = 0; j < ThreadColumns; ++j) {
          Sum& sum = sums_[i][j / kQuad][j % kQuad];
          sum = multiply_add(left[i / kQuad][i % kQuad], right[j / kQuad][j % kQuad], sum);
        }
      }
    }
  }

  // Calls visit(row, column, sums) for each of this thread's quads, placed within the tile.
  template <class Visit>
  ACCY_FN void for_each_quad(Visit visit) const {
#pragma unroll
    for (int i = 0; i < ThreadRows; ++i) {
#pragma unroll
      for (int q = 0; q < kColumnQuads; ++q)
        visit(row_ + i / kQuad * kRowStep + i % kQuad, column_ + q * kColumnStep, sums_[i][q]);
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

  // Of this thread's first quad.
  int row_ = opaque(kQuad * (threadIdx.x / kWarp / kWarpsAcross * (kWarp / kWarpAcross) +
                             threadIdx.x % kWarp / kWarpAcross));
  int column_ = opaque(
      kQuad * (threadIdx.x / kWarp % kWarpsAcross * kWarpAcross + threadIdx.x % kWarpAcross));
  Pack<Sum, kQuad> sums_[ThreadRows][kColumnQuads] = {};
};
