// Matrix product without packing, for a b that fits the cache: small problems and batches of them.
// Each tile goes through all of k at once, and is finished from its registers.
#include "families/matmul/kernels/cpu/unpacked.hpp"

ACCY_KERNEL() {
  for_each_block(args, host, [&](const Product& product, const Block& block, Index) {
    multiply_in_place<false>(args, product, product.a, product.b, block);
  });
}
