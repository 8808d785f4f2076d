// Operators and data for selftest and the tuner, on which every grouping of a total agrees.
#pragma once

#include "families/common/combiner.hpp"

namespace accy {

// An associative operator for that accumulator. Some do not commute.
std::string_view random_combine(DType accumulator, Random& random);

// `length` is the most elements that go into one total.
void fill_for_combining(const Combiner& combiner, const Tensor& x, Index length, Random& random);
// Not 0 only for a floating-point expression that rounds on all the data tried.
double combining_tolerance(const Combiner& combiner, DType input, DType output, Index length);

}  // namespace accy
