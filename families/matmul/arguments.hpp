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

// A kernel for any size walks two batch axes where one would do, so that it also serves a split.
inline bool pads_batches(const Shape& shape) {
  return shape.device.any_size && shape.batch.size() == 1;
}
// The walk over a shape's batches, of tensors with these strides.
Walk batch_walk(const Shape& shape, std::vector<Dims> strides);

// Refuses a call with more strides than a kernel's arguments can hold.
void check_argument_count(const Shape& shape);

}  // namespace accy::matmul
