// The part of these ops that selftest and the tuner use: seeded calls and data, and the reference.
#pragma once

#include "families/sort/problem.hpp"

namespace accy::sort {

template <class Op>  // Sort or Argsort
struct SortTesting : Family {
  Sample sample(const DeviceInfo& device, Random& random) const override;
  void fill(OpView op, std::span<const Tensor> tensors, Random& random) const override;
  void reference(OpView op, std::span<const Tensor> tensors) const override;
};

struct TopKTesting : Family {
  Sample sample(const DeviceInfo& device, Random& random) const override;
  void fill(OpView op, std::span<const Tensor> tensors, Random& random) const override;
  void reference(OpView op, std::span<const Tensor> tensors) const override;
};

// std::stable_sort on each row.
void reference_sort(Form form, int axis, bool descending, std::span<const Tensor> tensors);

}  // namespace accy::sort
