// The matmul primitive of oneDNN 3, on the same plain layouts that accy gets.
#pragma once

#include "accy/tensor.hpp"
#include "tools/bench/problem.hpp"

namespace accy::bench {

// Computes c = a @ b, or gelu(a @ b + bias) with the bias and GELU fused. The tensors are f32 and
// of one rank.
Contender onednn_matmul(const Tensor& a, const Tensor& b, const Tensor* bias, const Tensor& c,
                        int threads);

}  // namespace accy::bench
