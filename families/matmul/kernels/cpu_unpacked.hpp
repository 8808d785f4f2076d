// Multiplying the factors where they lie. This needs contiguous rows of b, at least kWidth long.
//
// A vector that would pass the end of a row is moved back to end there: no load is masked, and
// some columns are summed twice, to the same bits.
#pragma once

#include "families/matmul/kernels/cpu_blocks.hpp"
#include "families/matmul/kernels/cpu_tile.hpp"

// Where each vector of a tile starts, with that many columns left.
struct Starts {
  Index of[kTileVectors];

  ACCY_FN explicit Starts(Index columns) {
#pragma unroll
    for (int v = 0; v < kTileVectors; ++v) of[v] = lesser<Index>(v * kWidth, columns - kWidth);
  }
};

// Adds the outer product at `depth` past the rows `a` and the columns `b`.
template <int Rows>
ACCY_FN void multiply_step(Tile<Rows>& tile, const Product& product, const In* const (&a)[Rows],
                           const In* b, const Starts& starts, Index depth) {
  tile.each([&](int i, int v) {
    const Sum left = cast<Sum>(a[i][depth * product.a.depth_stride()]);
    const Sums right = load_as<Sum, kWidth>(b + depth * product.b.depth_stride() + starts.of[v]);
    tile.sums[i][v] = multiply_add(splat<Sums>(left), right, tile.sums[i][v]);
  });
}
