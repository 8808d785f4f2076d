// What selftest and the tuner use of Copy and Map: seeded calls and data, and references.
#pragma once

#include "runtime/family.hpp"

namespace accy::copying {

struct CopyTesting : Family {
  Sample sample(const DeviceInfo& device, Random& random) const override;
  void fill(OpView op, std::span<const Tensor> tensors, Random& random) const override;
  void reference(OpView op, std::span<const Tensor> tensors) const override;
};

struct MapTesting : Family {
  Sample sample(const DeviceInfo& device, Random& random) const override;
  void fill(OpView op, std::span<const Tensor> tensors, Random& random) const override;
  double tolerance(OpView op, std::span<const Layout> tensors) const override;
  void reference(OpView op, std::span<const Tensor> tensors) const override;
};

}  // namespace accy::copying
