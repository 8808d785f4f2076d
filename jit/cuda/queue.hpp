// Enqueues the steps of a call on a CUDA stream.
#pragma once

#include <optional>

#include "jit/backend.hpp"
#include "jit/cuda/context.hpp"

namespace accy::jit_cuda {

// One submission. Its scratch is taken and given back in stream order, so that a captured graph
// owns its own, and calls on different streams never share any.
class StreamQueue final : public Queue {
 public:
  // Whether the submitter waits for the stream before it lets go of the kernels.
  enum class Awaited { no, yes };

  explicit StreamQueue(const StreamScope& scope, Awaited awaited = Awaited::no)
      : scope_(scope), awaited_(awaited) {}
  ~StreamQueue();

  void launch(const Kernel& kernel, const Geometry& geometry,
              std::span<const std::uint64_t> arguments) override;
  void fill(void* data, std::uint8_t byte, std::size_t bytes) override;
  void call(const HostFunction& function, std::span<const std::uint64_t> words) override;
  void* scratch(std::size_t bytes) override;
  void encode(const TensorMap& map, void* data, std::uint64_t* words) override;
  void describe_host(const std::string_view& op, std::uint64_t* words) override;

 private:
  const StreamScope& scope_;
  Awaited awaited_;
  std::optional<RelaxedCapture> relaxed_;  // from taking the scratch until it is given back
  CUdeviceptr scratch_ = 0;
};

}  // namespace accy::jit_cuda
