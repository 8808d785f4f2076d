// Whether bounds on an expression's variable give bounds on its value.
#pragma once

#include "families/common/expression.hpp"

namespace accy::expression {

// How the rounded value moves as one variable rises and the others stay. `monotone` is one way or
// the other, as the others decide. With any but `unknown`, if the value is NaN somewhere in a range
// of the variable, then at each end it is NaN or the infinity that lies that way.
enum class Trend { rising, falling, monotone, unknown };

// It is known where the variable is used once, in floating sums, products and numerators.
Trend trend_of(const Expression& expression, int variable);

}  // namespace accy::expression
