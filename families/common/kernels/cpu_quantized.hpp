// Decodes rows of weights on the CPU.
#pragma once

#include "families/common/kernels/quantized.hpp"

// As copy_row does for other types. `x` and `count` are whole multiples of 32 weights.
template <bool Stream, Quantized In, class Out>
ACCY_FN void copy_row(WeightPointer<In> x, Out* out, Index count) {
  static_assert(!Stream);
  constexpr int kWidth = 32;
#pragma nounroll
  for (Index i = 0; i < count; i += kWidth) store_as(out + i, load_as<f32, kWidth>(x + i));
}
