// A small call of any op, with its family's seeded data and the reference's result.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <vector>

#include "runtime/family.hpp"

namespace accy::test {

class SampleCall {
 public:
  SampleCall(const Family& family, const DeviceInfo& device, std::uint64_t seed);

  OpView op() const { return sample_.op.view(); }

  // Whether `run`, on a new copy of the tensors on that device, leaves what the reference does.
  bool gives_reference(Device device, const std::function<void(Tensors)>& run) const;

 private:
  // Each tensor's bytes, with its gaps.
  using Images = std::vector<std::vector<std::byte>>;

  std::vector<Tensor> views_of(const Images& images) const;

  Sample sample_;
  double tolerance_;
  Images initial_;
  Images expected_;
};

}  // namespace accy::test
