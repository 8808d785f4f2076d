// Decodes neighbouring weights on CUDA, with no conversion from integers: those are slow.
#pragma once

#include "families/common/kernels/cuda_pack.cuh"
#include "families/common/kernels/quantized.hpp"

// What the elements of a stored type are read as.
template <class T>
using Decoded = If<Quantized<T>, f32, T>;

// code - kBias, for byte i of `codes`. The byte becomes the last places of 2^23.
template <Quantized Format>
ACCY_FN f32 unbiased_code(u32 codes, u32 i) {
  return bit_cast<f32>(__byte_perm(codes, 0x4b000000, 0x7650 + i)) - (0x1p23F + Format::kBias);
}

// Weights `first` to `first + N` of a block. N divides 4 and `first`.
template <Quantized Format, int N, class Block>
ACCY_FN Pack<f32, N> decode_pack(const Block& block, u32 first) {
  const u32 codes = Format::codes(block, first / 4) >> (N == 4 ? 0 : first % 4 * 8);
  const f32 scale = Format::scale(block, first / Format::kGroup);
  Pack<f32, N> weights;
#pragma unroll
  for (int i = 0; i < N; ++i) {
    weights[i] = scale * unbiased_code<Format>(codes, i);
    if constexpr (Format::kHasOffset) weights[i] += Format::offset(block, first / Format::kGroup);
  }
  return weights;
}

// N elements of any type from global memory, where they are aligned as a Pack is.
template <int N, Quantized Format>
ACCY_FN Pack<f32, N> load_pack(WeightPointer<Format> from) {
  return decode_pack<Format, N>(from.block(), from.within());
}
template <int N, class T>
ACCY_FN Pack<T, N> load_pack(const T* from) {
  return *reinterpret_cast<const Pack<T, N>*>(from);
}
