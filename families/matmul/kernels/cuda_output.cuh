// From finished sums to c, on CUDA: scaling, the epilogue, rounding and the store.
#pragma once

#include "families/matmul/kernels/product.hpp"

// Neighbours that one access moves, where an operand's alignment allows.
constexpr int kQuad = 4;

// One element of c.
struct Place {
  const Args& args;
  const Product& product;
  Index row;
  Index column;

  template <int Which, class T>
  ACCY_FN Acc read(const T* tensor) const {
    return cast<Acc>(tensor[offset_of(args, product, Which, row, column)]);
  }
  ACCY_FN Out* address() const { return args.c + offset_of(args, product, kTensorC, row, column); }
  ACCY_FN Out result(Sum sum) const { return cast<Out>(result_of(args, sum, *this)); }
  ACCY_FN void finish(Sum sum) const { *address() = result(sum); }
};

// Finishes those of kQuad neighbours in a row that lie within c. `column` is a multiple of kQuad.
ACCY_FN void finish_quad(const Args& args, const Product& product, Index row, Index column,
                         const Pack<Sum, kQuad>& sums) {
  if (row >= args.m || column >= args.n) return;
  Pack<Out, kQuad> results;
#pragma unroll
  for (int j = 0; j < kQuad; ++j) {
    const Place place{args, product, row, column + j};
    if (kQuadsC) {
      results[j] = place.result(sums[j]);
    } else if (column + j < args.n) {
      place.finish(sums[j]);
    }
  }
  if (kQuadsC) {
    *reinterpret_cast<Pack<Out, kQuad>*>(Place{args, product, row, column}.address()) = results;
  }
}

// kQuad elements, `stride` apart, of which only the first `count` exist; the rest are zero. With
// Whole they are aligned and contiguous, and exist all or none.
template <bool Whole>
ACCY_FN Pack<In, kQuad> load_quad(const In* from, Index stride, Index count) {
  Pack<In, kQuad> quad{};
  if constexpr (Whole) {
    if (count > 0) quad = *reinterpret_cast<const Pack<In, kQuad>*>(from);
  } else {
#pragma unroll
    for (int i = 0; i < kQuad; ++i) {
      if (i < count) quad[i] = from[i * stride];
    }
  }
  return quad;
}
