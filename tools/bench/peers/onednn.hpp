// The matmul primitive of oneDNN 3, on the same plain layouts that accy gets.
#pragma once

#include <functional>

#include "accy/accy.hpp"

namespace accy::bench {

// A function that computes c = a @ b, or gelu(a @ b + bias) with the bias and GELU fused. The
// tensors are f32 and of one rank, and must outlive it. Empty if oneDNN is not installed.
std::function<void()> onednn_matmul(const Tensor& a, const Tensor& b, const Tensor* bias,
                                    const Tensor& c, int threads);

}  // namespace accy::bench
