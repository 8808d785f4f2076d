// What the families' testing.cpp files share: random layouts, seeded data and steps of references.
#pragma once

#include "families/common/combiner.hpp"

namespace accy {

// Usually dense and row-major; else with axes permuted, padded, stepped or reversed. An input's
// axes may also be broadcast.
Layout random_layout(DType dtype, const Dims& shape, Role::Access access, Random& random);

// From 1 to `largest`, spread over the magnitudes, and often at or next to a power of two.
Index random_size(Index largest, Random& random);

// A shape of up to `max_rank` axes with at most `max_elements` elements.
Dims random_shape(int max_rank, Index max_elements, Random& random);

// A real one.
DType random_type(Random& random);
DType random_complex_type(Random& random);

// The types of an op's input and output, which are the same with that chance. Now and then the
// output is complex, and then usually the input too.
std::pair<DType, DType> random_types(double same, Random& random);

DType random_quantized_type(Random& random);
// As random_layout gives for an input, but with whole blocks along that axis.
Layout random_quantized_layout(DType dtype, const Dims& shape, int block_axis, Random& random);

// Fills it with magnitudes of every order, so that casts from it round, wrap and saturate.
void fill_for_casting(const Tensor& tensor, Random& random);

// Sets to[target] to from[source], cast. Within one type it keeps every bit.
void move_element(const Tensor& from, const Dims& source, const Tensor& to, const Dims& target);

inline void store_at(const Tensor& tensor, std::span<const Index> index, Scalar value) {
  store(element_at(tensor, index), tensor.dtype(), value);
}

std::vector<Layout> layouts_of(std::span<const Tensor> tensors);

// Operators and data on which every grouping of a total agrees.

// An associative operator for that accumulator. Some do not commute.
std::string_view random_combine(DType accumulator, Random& random);

// `length` is the most elements that go into one total.
void fill_for_combining(const Combiner& combiner, const Tensor& x, Index length, Random& random);
// Not 0 only for a floating-point expression that rounds on all the data tried.
double combining_tolerance(const Combiner& combiner, DType input, DType output, Index length);

}  // namespace accy
