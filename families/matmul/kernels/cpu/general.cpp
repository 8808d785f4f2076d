// The last resort: each element of c is one loop over k, for any strides. One kernel serves every
// k, so chains are an argument.
#include "families/matmul/kernels/cpu/blocks.hpp"
#include "families/matmul/kernels/cpu/output.hpp"

using given::kReadsC, given::kWidth;

// The sums of `count` neighbours in a row.
ACCY_FN Sums sums_at(const Args& args, const Product& product, Index row, Index column, int count) {
  const bool chained = kIsFloating<Sum> && sizeof(Sum) == 4 && args.chained;
  Sum sums[kWidth];
  // With nothing to multiply, the result is beta * c. Only adding -0 keeps its sign.
  for (Sum& sum : sums) sum = kReadsC && product.k == 0 ? Sum(-0.0) : Sum(0);
  Sums highs = Sum(0);
  for (Index depth = 0; depth < product.k; ++depth) {
    const Sum left = cast<Sum>(*product.a.at(row, depth));
#pragma clang loop vectorize(disable) unroll(disable)
    for (int i = 0; i < count; ++i) {
      sums[i] = multiply_add(left, cast<Sum>(*product.b.at(column + i, depth)), sums[i]);
    }
    if (chained && (u32(depth) + 1) % kChainDepth == 0) {
      Sums lows = load<kWidth>(sums);
      carry(highs, lows);
      store(sums, lows);
    }
  }
  const Sums lows = load<kWidth>(sums);
  return chained ? highs + lows : lows;
}

ACCY_KERNEL() {
  for_each_block(args, host, [&](const Product& product, const Block& block, Index) {
    for (Index row = block.row; row < block.row + block.rows; row += kRowParts) {
      const Index end = block.end_in(row);
      for (Index column = block.first_in(row); column < end; column += kWidth) {
        const int count = lesser<Index>(end - column, kWidth);
        Sums sums[2] = {};
        for (int p = 0; p < kRowParts; ++p)
          sums[p] = sums_at(args, product, row + p, column, count);
        Place{args, product, row, column, count}.finish(sums[0], sums[1]);
      }
    }
  });
}
