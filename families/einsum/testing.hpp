// Random calls, their data and the reference, for selftest and the tuner.
#pragma once

#include "runtime/family.hpp"

namespace accy::einsum {

struct EinsumTesting : Family {
  Sample sample(const DeviceInfo& device, Random& random) const override;
  // With -1, 0 and 1, so that every path gives the same sums.
  void fill(OpView op, std::span<const Tensor> tensors, Random& random) const override;
  // The definition: a sum, over all values of the labels that the output lacks, of products.
  void reference(OpView op, std::span<const Tensor> tensors) const override;
};

}  // namespace accy::einsum
