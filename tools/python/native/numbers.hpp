// Python's numbers as the inputs of an expression. They are read straight into its working type, so
// each is given a type that keeps as much of it as that would, and does not widen it.
#pragma once

#include "accy/ops/map.hpp"
#include "accy/ops/matmul.hpp"
#include "tools/python/native/call.hpp"

namespace accy::python {

// Also settles the result's type, on which a number has the say that it has in NumPy.
void weaken_numbers(const Map& op, Call& call);
// Those among the extras. The factors have their final type.
void weaken_numbers(const Matmul& op, Call& call);

}  // namespace accy::python
