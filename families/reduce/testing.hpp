// The part of Reduce that selftest and the tuner use: seeded calls and data, and the reference.
#pragma once

#include "runtime/family.hpp"

namespace accy::reducing {

struct ReduceTesting : Family {
  Sample sample(const DeviceInfo& device, Random& random) const override;
  void fill(OpView op, std::span<const Tensor> tensors, Random& random) const override;
  double tolerance(OpView op, std::span<const Layout> tensors) const override;
  void reference(OpView op, std::span<const Tensor> tensors) const override;
};

}  // namespace accy::reducing
