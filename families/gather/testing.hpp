// What selftest and the tuner use of Gather and Compact: seeded calls and data, and references.
#pragma once

#include "runtime/family.hpp"

namespace accy::gathering {

struct GatherTesting : Family {
  Sample sample(const DeviceInfo& device, Random& random) const override;
  void fill(OpView op, std::span<const Tensor> tensors, Random& random) const override;
  void reference(OpView op, std::span<const Tensor> tensors) const override;
};

struct CompactTesting : Family {
  Sample sample(const DeviceInfo& device, Random& random) const override;
  void fill(OpView op, std::span<const Tensor> tensors, Random& random) const override;
  void reference(OpView op, std::span<const Tensor> tensors) const override;
};

}  // namespace accy::gathering
