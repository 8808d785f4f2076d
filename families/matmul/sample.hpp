// Random calls and data for selftest and the tuner. Family documents each function.
#pragma once

#include <span>

#include "accy/ops/matmul.hpp"
#include "runtime/family.hpp"

namespace accy::matmul {

Sample random_call(Random& random);
void fill_exactly(const Matmul& op, std::span<const Tensor> tensors, Random& random);
double tolerance_of(const Matmul& op, std::span<const Layout> tensors);

}  // namespace accy::matmul
