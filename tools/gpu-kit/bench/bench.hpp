#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "accy/buffer.hpp"
#include "jit/cuda/context.hpp"
#include "runtime/dispatch/dispatcher.hpp"
#include "tools/gpu-kit/bench/candidates.hpp"
#include "tools/gpu-kit/bench/data.hpp"

namespace accy::gpu_kit {

// One line of the report.
struct Row {
  std::string kernel{};
  std::string peer{};
  std::vector<double> ns{};  // one for each round
  std::vector<double> peer_ns{};
  std::string check{};
  bool failed = false;
};

// Measures on the first GPU, with its primary context current, as in most applications.
class Bench {
 public:
  explicit Bench(std::filesystem::path plugins);

  const DeviceInfo& device() const { return gpu_.info(); }
  Context& context() { return dispatcher_.context(); }

  // Device time beside the peer's, from a cold L2.
  Row device_time(const Workload& workload);
  // Host time of a warm call beside that of a bare launch.
  Row host_time(const Workload& workload);
  // Each candidate must agree with the default, which `device_time` compares with the peer.
  Standings time_candidates(const Workload& workload, CandidateTimer& timer);

 private:
  struct Operands {
    std::vector<Buffer> buffers;
    std::vector<Tensor> tensors;  // inputs, then outputs
    std::size_t inputs = 0;
  };
  Operands make_operands(const Workload& workload);
  void clear_outputs(const Workload& workload, const Operands& operands);
  Index count_differences(const Workload& workload, const Operands& operands,
                          const std::vector<Buffer>& expected);
  std::string chosen_kernel(const Workload& workload);
  // Writes the family's reference result to `expected`, unless that would take long.
  bool compute_on_host(const Workload& workload, const Operands& operands,
                       const std::vector<Buffer>& expected);
  double cold_nanoseconds(const std::function<void()>& call);

  std::filesystem::path plugins_;
  detail::Dispatcher dispatcher_{Config{}};
  Backend& gpu_;
  jit_cuda::Gpu first_gpu_{0};
  jit_cuda::StreamScope scope_{first_gpu_, nullptr};
  DeviceData data_{gpu_};
  Buffer flush_;
};

}  // namespace accy::gpu_kit
