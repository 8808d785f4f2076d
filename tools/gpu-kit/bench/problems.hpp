// What the kit measures.
#pragma once

#include <string>
#include <vector>

#include "runtime/call/signature.hpp"
#include "tools/gpu-kit/peers/peer.hpp"

namespace accy::gpu_kit {

struct Workload {
  std::string name{};  // starts with the op's
  DType dtype = DType::f32;
  kit::Call call{};    // without its pointers
  bool pairs = false;  // a sort that carries values
  // Whether it counts in the mean over skinny, odd and batched products.
  bool irregular = false;

  OwnedOp op() const;
  // All are without gaps.
  std::vector<Layout> inputs() const;
  std::vector<Layout> outputs() const;
  Signature signature(const DeviceInfo& device) const;
  // "512 TFLOP/s", "2400 GB/s" or "40.0 G keys/s".
  std::string rate(double nanoseconds) const;
  // The same kind of problem, small enough for an interpreter.
  Workload scaled_down() const;
};

std::vector<Workload> workloads();

// Tiny calls, for the host's time alone.
std::vector<Workload> host_workloads();

}  // namespace accy::gpu_kit
