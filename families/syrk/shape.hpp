// A syrk is matmul's problem with a as both factors, and a part of c in place of all of it.
#pragma once

#include "accy/ops/syrk.hpp"
#include "families/matmul/shape.hpp"

namespace accy::syrk {

// m equals n, b is the same matrix as a, `part` is never `all`, and there is no epilogue.
using matmul::Shape;

// The same memory with its last two axes swapped.
Layout turned(Layout matrices);

Shape make_shape(const Request& request);

ProblemKey key_of(const Syrk& op, const Shape& shape);

// Each offers its device's candidates, ending with the last resort.
void offer_cpu_kernels(Catalog<Shape>& catalog);
void offer_cuda_kernels(Catalog<Shape>& catalog);

}  // namespace accy::syrk
