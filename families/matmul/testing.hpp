// What selftest and the tuner ask of each op. samples.cpp has the random calls, and testing.cpp
// their data and the references.
#pragma once

#include "runtime/family.hpp"

namespace accy::matmul {

struct MatmulTesting : Family {
  Sample sample(const DeviceInfo& device, Random& random) const override;
  void fill(OpView erased, std::span<const Tensor> tensors, Random& random) const override;
  double tolerance(OpView erased, std::span<const Layout> tensors) const override;
  void reference(OpView erased, std::span<const Tensor> tensors) const override;
};

struct SyrkTesting : Family {
  Sample sample(const DeviceInfo& device, Random& random) const override;
  void fill(OpView erased, std::span<const Tensor> tensors, Random& random) const override;
  double tolerance(OpView erased, std::span<const Layout> tensors) const override;
  void reference(OpView erased, std::span<const Tensor> tensors) const override;
};

}  // namespace accy::matmul
