// Between vectors of real sums and the numbers, perhaps complex, that are read and written.
#pragma once

#include "families/common/kernels/cpu_vector.hpp"
#include "families/matmul/kernels/product.hpp"

using given::kWidth;  // sums in a vector

using Sums = Vec<Sum, kWidth>;

// Elements of c in a vector's worth of cells.
constexpr int kCells = kWidth / kColumnParts;

// One part of each of kWidth complex numbers.
template <class In>
ACCY_FN Sums load_part(const In* pairs, int part) {
  const auto numbers = deinterleaved(load_as<Sum, 2 * kWidth>(pairs));
  return part == 0 ? numbers.re : numbers.im;
}

template <class V>
ACCY_FN V alternating(int even, int odd) {
  return permute(splat<V>(even), splat<V>(odd), [](int i) { return i % 2 * kWidth; });
}

// The values of a row of cells. With a real a, `lower` is not used.
template <class V>
ACCY_FN auto values_of(V upper, V lower) {
  if constexpr (kColumnParts == 1) {
    return joined([&](int p, int) { return p == 0 ? upper : lower; });
  } else {
    // As `joined`, but in the order of memory. If nothing scales them, the parts never separate.
    V pairs = upper * alternating<V>(1, kSign<kFormB>);
    if constexpr (kRowParts == 2) {
      const V signs = alternating<V>(-kSign<kFormA> * kSign<kFormB>, kSign<kFormA>);
      pairs = multiply_add(permute(lower, lower, [](int i) { return i ^ 1; }), signs, pairs);
    }
    return deinterleaved(pairs);
  }
}

template <class T, int N>
ACCY_FN void store_first(Complex<T>* to, Complex<Vec<T, N>> lanes, int count) {
  store_first(&to->re, interleaved(lanes), 2 * count);
}

// `count` elements that are `stride` apart. The last is repeated, so that the loop has no branch
// and stays within the tensor.
template <class To, class T>
ACCY_FN VecOf<To, kCells> load_strided(const T* from, Index stride, int count) {
  if constexpr (kIsComplex<T>) {
    using Part = PartOf<To>;
    return {load_strided<Part>(&from->re, 2 * stride, count),
            load_strided<Part>(&from->im, 2 * stride, count)};
  } else {
    Vec<Raw<T>, kCells> lanes;
#pragma unroll
    for (int i = 0; i < kCells; ++i) {
      lanes[i] = bit_cast<Raw<T>>(from[lesser(i, count - 1) * stride]);
    }
    return casts::between<To, T>(lanes);
  }
}
