// The calls that are measured on a GPU.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runtime/call/signature.hpp"
#include "tools/gpu-kit/peers/peer.hpp"

namespace accy::bench {

struct GpuCall {
  std::string name{};  // starts with the op's
  DType dtype = DType::f32;
  kit::Call call{};    // without its pointers
  bool pairs = false;  // a sort that carries values
  std::string kind{call.op};
  // The type of a matmul's b, which then lies along k. The peer gets it decoded to `dtype`.
  std::optional<DType> weights{};

  OwnedOp op() const;
  // All are without gaps.
  std::vector<Layout> inputs() const;
  std::vector<Layout> outputs() const;
  Signature signature(const DeviceInfo& device) const;
  // As Contest has them.
  std::pair<double, const char*> work_and_rate() const;
  // The same kind of problem, small enough for an interpreter.
  GpuCall scaled_down() const;
};

std::vector<GpuCall> gpu_calls();

// Tiny calls, for the host's time alone.
std::vector<GpuCall> tiny_gpu_calls();

}  // namespace accy::bench
