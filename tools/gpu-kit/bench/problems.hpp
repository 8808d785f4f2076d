// What the kit measures.
#pragma once

#include <string>
#include <vector>

#include "runtime/family.hpp"
#include "tools/gpu-kit/peers/peer.hpp"

namespace accy::gpu_kit {

struct Workload {
  std::string name;  // starts with `pinned`, or else the op's
  DType dtype;
  kit::Call call;      // without its pointers
  bool pairs = false;  // a sort that carries values
  // If set, the fastest of the candidates with this in their names is pinned.
  std::string pinned{};
  // Whether it counts in the mean over skinny, odd and batched products.
  bool irregular = false;

  OwnedOp op() const;
  std::vector<Dims> input_shapes() const;
  std::vector<Dims> output_shapes() const;
  DType output_type(std::size_t output) const;
  // "512 TFLOP/s", "2400 GB/s" or "40.0 G keys/s".
  std::string rate(double nanoseconds) const;
  // The same kind of problem, small enough for an interpreter.
  Workload scaled_down() const;
};

std::vector<Workload> workloads();

// Tiny calls, for the host's time alone.
std::vector<Workload> host_workloads();

}  // namespace accy::gpu_kit
