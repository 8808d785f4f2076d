#include "jit/backend.hpp"

#include "jit/cpu/cpu.hpp"
#include "jit/cuda/cuda.hpp"
#include "support/text.hpp"

namespace accy {

void Queue::encode(const TensorMap& /*map*/, void* /*data*/, std::uint64_t* /*words*/) {
  fail(ErrorCode::unsupported, "this device has no tensor maps");
}

void Queue::describe_host(const std::string_view& /*op*/, std::uint64_t* /*words*/) {
  fail(ErrorCode::unsupported, "this device's kernels have no Host among their arguments");
}

void Backend::launch(const Kernel& kernel, const Geometry& geometry,
                     std::span<const std::uint64_t> arguments, void* stream) {
  submit(Steps([&](Queue& queue) { queue.launch(kernel, geometry, arguments); }), stream);
}

Compiler& compiler_for(Device::Kind kind) {
  return kind == Device::Kind::cuda ? jit_cuda::compiler() : jit_cpu::compiler();
}

std::shared_ptr<Backend> open_backend(Device device, int threads, bool vendor) {
  if (device.kind() == Device::Kind::cuda) return jit_cuda::open(device.index(), vendor);
  return jit_cpu::open(threads, vendor);
}

void report_refusal_to_thread() { jit_cuda::report_refusal_to_thread(); }

DeviceInfo describe_architecture(std::string_view name) {
  const std::string plain = lowered(trimmed(name));
  if (std::optional<DeviceInfo> info = jit_cpu::describe(plain)) return *info;
  if (std::optional<DeviceInfo> info = jit_cuda::describe(plain)) return *info;
  std::vector<std::string> known = jit_cuda::architectures();
  for (std::string& other : jit_cpu::architectures()) known.push_back(std::move(other));
  refuse("unknown architecture {}; the known ones are {}", in_quotes(name), joined(known));
}

std::vector<DeviceInfo> relatives_of(const DeviceInfo& typical) {
  std::vector<DeviceInfo> relatives;
  for (const double size : {0.125, 0.25, 0.5, 2.0, 8.0}) {
    for (const double cache : {0.5, 4.0}) {
      DeviceInfo& device = relatives.emplace_back(typical);
      device.units = static_cast<int>(typical.units * size);
      device.memory_gbps *= size;
      device.last_level_cache_bytes = Index(double(typical.last_level_cache_bytes) * cache);
      device.cpu.l2_bytes = Index(double(typical.cpu.l2_bytes) * cache);
      if (cache > 1) device.cpu.l1_bytes += typical.cpu.l1_bytes / 2;
      // Some processors pass the widest vectors through units of half the width.
      if (typical.cpu.vector_bytes < 64) continue;
      DeviceInfo& halving = relatives.emplace_back(relatives.back());
      halving.f32_flops_per_cycle /= 2;
      halving.f64_flops_per_cycle /= 2;
    }
  }
  return relatives;
}

std::vector<Device> available_devices() {
  std::vector<Device> devices{cpu()};
  const int gpus = jit_cuda::device_count();
  for (int index = 0; index < gpus; ++index) devices.push_back(cuda(index));
  return devices;
}

Dependency Dependency::probe(const char* name, std::string (*find)()) try {
  return {name, true, find()};
} catch (const Error& error) {
  return {name, false, error.what()};
}

std::vector<Dependency> dependencies() {
  std::vector<Dependency> all = jit_cpu::dependencies();
  for (Dependency& dependency : jit_cuda::dependencies()) all.push_back(std::move(dependency));
  return all;
}

}  // namespace accy
