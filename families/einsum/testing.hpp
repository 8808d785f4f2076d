// Random calls, their data and the reference, for selftest and the tuner.
#pragma once

#include <span>

#include "families/einsum/equation.hpp"

namespace accy::einsum {

Sample random_call(Random& random);

// With -1, 0 and 1, so that every path gives the same sums.
void fill_exactly(const Equation& equation, std::span<const Tensor> tensors, Random& random);

// The definition: a sum, over all values of the labels that the output lacks, of products.
void compute_reference(const Equation& equation, std::span<const Tensor> tensors);

}  // namespace accy::einsum
