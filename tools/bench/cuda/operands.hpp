// The first GPU, opened at first use and never closed, and a call's tensors on it.
#pragma once

#include "accy/buffer.hpp"
#include "accy/ops/copy.hpp"
#include "jit/cuda/context.hpp"
#include "runtime/dispatch/dispatcher.hpp"
#include "runtime/tuning/check.hpp"
#include "tools/bench/cuda/data.hpp"
#include "tools/gpu-kit/common.hpp"

namespace accy::bench {

using gpu_kit::is_simulated;

inline detail::Dispatcher& dispatcher() {
  static auto* const only = new detail::Dispatcher(Config{});
  return *only;
}
inline Context& gpu_context() { return dispatcher().context(); }
inline Target gpu_target() { return gpu_context().backend(cuda(0)); }
inline Backend& gpu() { return *gpu_context().backend(cuda(0)); }

// What measuring adds: the primary context is current, as in most applications.
struct Session {
  jit_cuda::Gpu first_gpu{0};
  jit_cuda::StreamScope scope{first_gpu, nullptr};
  DeviceData data{gpu()};
  Buffer flush =
      empty(DType::u8,
            {is_simulated(gpu().info()) ? 4096 : 4 * gpu().info().last_level_cache_bytes}, cuda(0));
};

inline Session& session() {
  static auto* const only = new Session;
  return *only;
}

inline GpuCall at_device_scale(const GpuCall& call) {
  return is_simulated(gpu().info()) ? call.scaled_down() : call;
}

// Planning to load takes in what became of a kernel's check.
inline Choice choice_for(const Signature& call) {
  return plan_checked(gpu_context(), call, gpu_target(), {}, Goal::load).choice;
}

// The layout has no negative strides. `owners` gains the memory.
inline Tensor allocate(const Layout& layout, Device device, std::vector<Buffer>& owners) {
  return layout.at(owners.emplace_back(empty(DType::u8, {layout.reach().end}, device)).data(),
                   device);
}

// A call's random inputs and its outputs, and room for what those should hold.
struct Operands {
  explicit Operands(const GpuCall& full_size) : problem(at_device_scale(full_size)) {
    for (const Layout& layout : signature.layouts()) {
      tensors.push_back(allocate(layout, cuda(0), buffers));
    }
    for (std::size_t i = 0; i < inputs; ++i) session().data.randomize(problem, tensors[i], i + 1);
    for (const Layout& layout : problem.outputs()) {
      expected.push_back(buffers.emplace_back(empty(layout.dtype, layout.shape, cuda(0))));
      session().data.fill(expected.back(), 0x7f);
    }
    clear_outputs();
    peer_inputs.assign(tensors.begin(), tensors.begin() + inputs);
    if (problem.weights) {
      peer_inputs[1] = buffers.emplace_back(empty(problem.dtype, tensors[1].shape(), cuda(0)));
      dispatcher().run(OwnedOp(Copy{}).view(), std::array{tensors[1], peer_inputs[1]}, {});
    }
  }

  void run() const { dispatcher().run(op.view(), tensors, {}); }

  // They start unlike the expected ones, unless a half of each is to stay as it is.
  void clear_outputs() const {
    for (const Tensor& output : std::span(tensors).subspan(inputs)) {
      session().data.fill(output, problem.call.lower ? 0x7f : 0xff);
    }
  }

  Index count_differences() const {
    Index wrong = 0;
    for (std::size_t i = 0; i < expected.size(); ++i) {
      wrong += session().data.count_differences(problem, tensors[inputs + i], expected[i]);
    }
    return wrong;
  }

  // Makes the family's reference result the expected one, unless that would take long.
  bool expect_from_host() const {
    if (std::max(tensors.front().size(), tensors.back().size() * problem.call.k) > 1 << 23) {
      return false;
    }
    std::vector<Buffer> memory;
    std::vector<Tensor> host;
    for (const Tensor& tensor : tensors) {
      host.push_back(allocate(Layout::of(tensor), cpu(), memory));
      if (host.size() <= inputs || problem.call.lower) copy(tensor, host.back());
    }
    signature.family->reference(op.view(), host);
    for (std::size_t i = 0; i < expected.size(); ++i) copy(host[inputs + i], expected[i]);
    return true;
  }

  GpuCall problem;
  OwnedOp op = problem.op();
  Signature signature = problem.signature(gpu().info());
  std::size_t inputs = problem.inputs().size();
  std::vector<Buffer> buffers;
  std::vector<Tensor> tensors;  // inputs, then outputs
  std::vector<Tensor> peer_inputs;
  std::vector<Tensor> expected;
};

}  // namespace accy::bench
