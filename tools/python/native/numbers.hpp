// Python's numbers as the inputs of an expression. They are "weak", as in NumPy: `x + 1.5`
// stays f32 if x is. So each is given a type that keeps as much of it as the expression's working
// type can, and that does not widen the working type.
#pragma once

#include "accy/ops/attention.hpp"
#include "accy/ops/map.hpp"
#include "accy/ops/matmul.hpp"
#include "tools/python/native/call.hpp"

namespace accy::python {

// Also settles the result's type, on which a number has the say that it has in NumPy.
void weaken_numbers(const Map& op, Call& call);
// Those among the extras. The factors have their final type.
void weaken_numbers(const Matmul& op, Call& call);
void weaken_numbers(const Attention& op, Call& call);

}  // namespace accy::python
