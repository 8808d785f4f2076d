// The part of a launch that every kernel of either device has.
#pragma once

#include "families/common/kernel_builder.hpp"
#include "families/matmul/problem.hpp"

namespace accy::matmul {

// How sizes and strides reach a kernel.
enum class Extents { arguments, constants };

// Starts a launch with all that kernels/product.hpp needs. `file` is a name in the device's
// folder of kernels. The orders are what the kernel may assume of the factors: claiming less
// makes it serve more layouts.
KernelBuilder product_kernel(const Shape& shape, std::string_view file, Order a, Order b,
                             Extents extents = Extents::arguments);

// Refuses a call with more strides than a kernel's arguments can hold.
void check_argument_count(const Shape& shape);

}  // namespace accy::matmul
