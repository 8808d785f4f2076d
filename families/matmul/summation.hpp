// How a sum keeps its accuracy at any length.
//
// Integers that go into a floating c are summed exactly, in slices that their type can hold. The
// FMA pipes sum a long run of f32 in short chains, with a compensated total (kernels/product.hpp).
// Tensor cores have no registers left for that, and sum it in slices.
#pragma once

#include "families/matmul/problem.hpp"

namespace accy::matmul {

// Up to here, an f32 sum may be one chain.
inline constexpr Index kMostPlainTerms = 8192;
// From here on, the contract bounds an f32 sum's error whatever its length.
inline constexpr Index kLeastBoundedTerms = Index{1} << 16;
// The most of k that tensor cores add to one f32 total.
inline constexpr Index kDeepestTensorSlice = Index{1} << 15;

// What kernels add the products in, for a floating c.
DType sum_type(const Shape& shape);

// Whether the FMA pipes sum it in chains.
bool is_chained(const Shape& shape);

// Whether its kernel has the code and the registers for that.
inline bool may_chain(const Shape& shape) { return shape.chains_vary || is_chained(shape); }

// For a kernel that is the same at any length.
Shape unchained(Shape shape);

// The fewest slices of k whose sums cannot overflow. Mostly 1.
Index least_slices(const Shape& shape);

// What the sums of slices are added in.
DType total_type(const Shape& shape);

}  // namespace accy::matmul
