// The second half of a split along k: adds the slices' sums in order, and finishes c.
//
// Factor a holds the sums: its outer axis is the row, its depth the slice, and columns are
// contiguous. It is readable up to a whole vector past its end.
#include "families/matmul/kernels/cpu/blocks.hpp"
#include "families/matmul/kernels/cpu/output.hpp"

using given::Total, given::kWidth;

ACCY_KERNEL() {
  for_each_block(args, host, [&](const Product& product, const Block& block, Index) {
    for (Index row = block.row; row < block.row + block.rows; ++row) {
      const Index end = block.end_in(row);
      for (Index column = block.first_in(row); column < end; column += kWidth) {
        Sums sums = Sum(0);
        for (Index slice = 0; slice < product.k; ++slice) {
          // By way of Total, which has a sign: a negative float would become 0 in an unsigned Sum.
          sums += convert<Sum>(load_as<Total, kWidth>(product.a.at(row, slice) + column));
        }
        Place{args, product, row, column, int(lesser<Index>(end - column, kWidth))}.finish(sums);
      }
    }
  });
}
