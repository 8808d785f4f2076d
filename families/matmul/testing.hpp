// Random calls and data for selftest and the tuner. Family documents each function.
#pragma once

#include <span>

#include "accy/ops/matmul.hpp"
#include "runtime/family.hpp"

namespace accy::matmul {

struct Sizes {
  Index m;
  Index n;
  Index k;
};

Sample random_call(Random& random);
// With random layouts, fields and extras. Each factor has all or some of the batch's axes.
Sample random_call_of(DType in, DType out, const Sizes& sizes, const Dims& batch, Random& random);
void fill_exactly(const Matmul& op, std::span<const Tensor> tensors, Random& random);
double tolerance_of(const Matmul& op, std::span<const Layout> tensors);

}  // namespace accy::matmul
