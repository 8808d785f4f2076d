// Making and comparing gigabytes on the device, with kernels that share nothing with accy's.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>

#include "jit/backend.hpp"
#include "tools/bench/cuda/problems.hpp"

namespace accy::bench {

// Works on contiguous tensors, on the default stream.
class DeviceData {
 public:
  explicit DeviceData(Backend& gpu) : gpu_(gpu) {}

  // Integers take any value, and floats lie between -1 and 1. A scan's are -1, 0 or 1, so that
  // their sums are exact in any order.
  void randomize(const GpuCall& problem, const Tensor& tensor, std::uint64_t seed);
  void fill(const Tensor& tensor, std::uint8_t byte);
  // How many elements differ: by more than a matmul's rounding, and otherwise in any bit.
  Index count_differences(const GpuCall& problem, const Tensor& actual, const Tensor& expected);

  // A kernel that does nothing.
  const Kernel& empty_kernel() { return kernel("nothing"); }

 private:
  const Kernel& kernel(const std::string& name);
  void launch(const std::string& name, const Tensor& array,
              std::initializer_list<std::uint64_t> arguments);

  Backend& gpu_;
  std::string product_;
  std::map<std::string, std::shared_ptr<const Kernel>> kernels_;
};

}  // namespace accy::bench
