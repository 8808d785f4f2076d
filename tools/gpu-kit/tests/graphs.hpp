// The application's side of streams and graphs.
#pragma once

#include <functional>
#include <memory>

#include "jit/backend.hpp"
#include "jit/cuda/context.hpp"

namespace accy::gpu_kit {

// Makes the first GPU's primary context current on this thread, as in most applications.
class Application {
 public:
  // It lasts as long as the process.
  CUstream new_stream(CUstream_flags flags = CU_STREAM_NON_BLOCKING) const;

 private:
  jit_cuda::Gpu gpu_{0};
  jit_cuda::StreamScope scope_{gpu_, nullptr};
};

// The same device, on which each submission is captured in a graph, and the graph is launched.
std::shared_ptr<Backend> through_graphs(std::shared_ptr<Backend> gpu);

}  // namespace accy::gpu_kit
