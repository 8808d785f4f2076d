// What Copy shares with the other ops that only move and cast elements.
#pragma once

#include "runtime/family.hpp"

namespace accy::copying {

// Replaces the types of a cast that only moves bits by unsigned ones, so that such share kernels.
void simplify_cast(DType& from, DType& to);

// Magnitudes of every order, so that casts round, wrap and saturate.
void fill_for_casting(const Tensor& tensor, Random& random);
// For references. Within one type it keeps every bit.
void move_element(const Tensor& from, const Dims& source, const Tensor& to, const Dims& target);

}  // namespace accy::copying
