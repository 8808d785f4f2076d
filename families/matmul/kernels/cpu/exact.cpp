// The direct kernel for one tiny problem: every size and stride in Args is a constant, and the tile
// is chosen to cover c exactly. A factor that would be slow to read in place is packed on the
// stack.
//
// Limit: a block is a whole product.
#include "families/matmul/kernels/cpu/pack.hpp"
#include "families/matmul/kernels/cpu/unpacked.hpp"

using given::kPacksA;  // whether a is copied before it is multiplied
using given::kPacksB;  // and b
using given::kWidth;

constexpr int kPaddedRows = round_up(Args::m, kWidth);
constexpr int kPaddedColumns = round_up(Args::n, kWidth);
constexpr int kPaddedDepth = round_up(Args::k, kWidth);

ACCY_FN auto left_factor(const Product& product, Sum* room) {
  if constexpr (kPacksA) {
    pack(product.a, Args::m, Args::m, Args::k, PackedRows{room, kPaddedDepth});
    return Factor<Order::along_depth, Sum>{room, {kPaddedDepth, 1}};
  } else {
    return product.a;
  }
}

ACCY_FN auto right_factor(const Product& product, Sum* room) {
  if constexpr (kPacksB) {
    pack(product.b, Args::n, Args::n, Args::k, Panels<kPaddedColumns>{room, 0});
    return Factor<Order::along_outer, Sum>{room, {1, kPaddedColumns}};
  } else {
    return product.b;
  }
}

ACCY_FN void multiply(const Args& args, const Product& product) {
  alignas(kCacheLine) Sum a[kPacksA ? kPaddedRows * kPaddedDepth : 1];
  alignas(kCacheLine) Sum b[kPacksB ? kPaddedColumns * kPaddedDepth : 1];
  multiply_in_place<true>(args, product, left_factor(product, a), right_factor(product, b),
                          Block{0, Args::m, 0, Args::n});
}

ACCY_FN void multiply_batches(const Args& args, Index first, Index count) {
  // A private copy shows the compiler that no store to c changes an argument.
  const Args own = args;
#pragma nounroll
  for (Index batch = first; batch < first + count; ++batch) multiply(own, Product(own, batch));
}

ACCY_KERNEL() {
  if constexpr (Args::blocks == 1) {
    multiply_batches(args, 0, 1);
  } else {
    share_blocks(args, host, [&](Index first, Index count, Index) __attribute__((noinline)) {
      multiply_batches(args, first, count);
    });
  }
}
