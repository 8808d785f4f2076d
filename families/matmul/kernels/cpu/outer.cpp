// A product with so short a k that writing c is all of its cost: a sum of kDepth outer products.
// Register tiles would write several rows by turns, and pay to start each. Here a strip of b waits
// on the stack, a row's elements of a wait in registers, and that row of c is written in one run.
//
// The terms are added in order, as in a tile.
#include "families/matmul/kernels/cpu/blocks.hpp"
#include "families/matmul/kernels/cpu/output.hpp"

using given::kDepth;        // k, or the most that it may be
using given::kDepthVaries;  // whether it may be less
using given::kWidth;

// The strip takes up to half of a small first-level cache.
constexpr Index kStripColumns = (kDepth <= 4 ? 4096 : 2048) / sizeof(Sum);

[[gnu::noinline]] static void multiply_strip(const Args& __restrict args,
                                             const Product& __restrict product, const Block block) {
  const int k = kDepthVaries ? int(product.k) : kDepth;
  __builtin_assume(k > 0);
  alignas(kCacheLine) Sum strip[kDepth][kStripColumns];
#pragma nounroll
  for (int depth = 0; depth < k; ++depth) {
    store(strip[depth] + (block.columns - 1 & -kWidth), splat<Sums>(0));
    const FactorB b = product.b.from(block.column, depth);
#pragma clang loop interleave(disable)
    for (Index j = 0; j < block.columns; ++j) strip[depth][j] = cast<Sum>(*b.at(j, 0));
  }

  const Index whole = block.columns & -kWidth;
#pragma nounroll
  for (Index row = block.row; row < block.row + block.rows; ++row) {
    Sums a[kDepth];
#pragma unroll
    for (int depth = 0; depth < kDepth; ++depth) {
      if (depth == k) break;
      a[depth] = splat<Sums>(cast<Sum>(*product.a.at(row, depth)));
    }
    const auto finish = [&](Index j, int count) __attribute__((always_inline)) {
      Sums sums = splat<Sums>(0);
#pragma unroll
      for (int depth = 0; depth < kDepth; ++depth) {
        if (depth == k) break;
        sums = multiply_add(a[depth], load<kWidth>(strip[depth] + j), sums);
      }
      Place{args, product, row, block.column + j, count}.finish(sums);
    };
#pragma nounroll
    for (Index j = 0; j < whole; j += kWidth) finish(j, kWidth);
    if (whole < block.columns) finish(whole, block.columns & kWidth - 1);
  }
}

ACCY_KERNEL() {
  for_each_block(args, host, [&](const Product& product, const Block& block, Index) {
    for (Index j = 0; j < block.columns; j += kStripColumns) {
      multiply_strip(
          args, product,
          {block.row, block.rows, block.column + j, lesser(block.columns - j, kStripColumns)});
    }
  });
}
