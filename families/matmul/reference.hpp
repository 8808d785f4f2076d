#pragma once

#include <span>

#include "accy/ops/matmul.hpp"
#include "accy/tensor.hpp"

namespace accy::matmul {

// The op by its definition, on host tensors. Floating-point sums are taken in f64.
void compute_reference(const Matmul& op, std::span<const Tensor> tensors);

}  // namespace accy::matmul
