// Reads a factor straight into registers, for the kernels that stage nothing.
#pragma once

#include "families/matmul/kernels/cuda/output.cuh"

// kQuad elements, `stride` apart, of which only the first `count` exist; the rest are zero. With
// Whole they are aligned and contiguous, and exist all or none.
template <bool Whole, class In>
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
