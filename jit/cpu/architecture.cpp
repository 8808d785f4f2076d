#include "jit/cpu/architecture.hpp"

#include <algorithm>

#include "jit/cpu/cpu.hpp"
#include "support/text.hpp"

namespace accy::jit_cpu {
namespace {

struct CpuArchitecture {
  std::string_view name;
  std::string_view family;
  std::string_view options;
  int vector_bytes;
  int vector_registers;
  int flops_per_lane;  // in one cycle: two FMAs, or an addition and a multiplication
  int l2_kib;
};

// Left to itself, Clang splits 512-bit vectors in two.
constexpr CpuArchitecture kCpuArchitectures[] = {
    {"x86-64", "x86-64", "-target-cpu x86-64", 16, 16, 2, 256},
    {"x86-64-v2", "x86-64", "-target-cpu x86-64-v2", 16, 16, 2, 256},
    {"x86-64-v3", "x86-64", "-target-cpu x86-64-v3", 32, 16, 4, 512},
    {"x86-64-v4", "x86-64", "-target-cpu x86-64-v4 -mprefer-vector-width=512", 64, 32, 4, 1024},
    {"aarch64", "aarch64", "-target-cpu generic -target-feature +neon", 16, 32, 4, 1024},
};

constexpr int kTypicalThreads = 8;

const CpuArchitecture* find_cpu_architecture(std::string_view name) {
  const auto* found = std::ranges::find(kCpuArchitectures, name, &CpuArchitecture::name);
  return found == std::end(kCpuArchitectures) ? nullptr : found;
}

const CpuArchitecture& cpu_architecture(std::string_view name) {
  const CpuArchitecture* found = find_cpu_architecture(name);
  if (found == nullptr) {
    refuse("{} is no CPU architecture; they are {}", in_quotes(name), joined(architectures()));
  }
  return *found;
}

}  // namespace

std::vector<std::string> target_options(std::string_view target) {
  const CpuArchitecture& architecture = cpu_architecture(target.substr(0, target.find(',')));
  const bool x86 = architecture.family == "x86-64";
  std::vector<std::string> options{"-triple", x86 ? "x86_64-linux-gnu" : "aarch64-linux-gnu"};
  for (const std::string_view word : split(architecture.options, ' ')) options.emplace_back(word);

  constexpr std::string_view kTune = "tune=";
  std::string_view tune = "generic";
  const std::vector<std::string_view> parts = split(target, ',');
  for (const std::string_view part : std::span(parts).subspan(1)) {
    if (part.starts_with('+')) {
      options.insert(options.end(), {"-target-feature", std::string(part)});
    } else if (part.starts_with(kTune)) {
      tune = part.substr(kTune.size());
    } else {
      refuse("the CPU target {} has the unknown part {}", in_quotes(target), in_quotes(part));
    }
  }
  options.insert(options.end(), {"-tune-cpu", std::string(tune)});
  return options;
}

// Rates are round estimates, not measurements: the same call must choose the same kernel each run.
DeviceInfo typical_processor(std::string_view architecture, std::string_view model, int threads) {
  const CpuArchitecture& known = cpu_architecture(architecture);
  DeviceInfo info;
  info.name = interned(formatted("{} ({}, 1 thread)", model, known.name));
  info.family = known.family;
  info.target = known.name;
  info.portable_target = known.name;
  info.clock_ghz = 3;
  info.f32_flops_per_cycle = known.flops_per_lane * known.vector_bytes / 4.0;
  info.f64_flops_per_cycle = info.f32_flops_per_cycle / 2;
  info.unit_memory_gbps = 15;
  info.launch_ns = 3000;
  info.last_level_cache_bytes = Index{32} << 20;
  info.cpu = {.vector_bytes = known.vector_bytes,
              .vector_registers = known.vector_registers,
              .l1_bytes = Index{32} << 10,
              .l2_bytes = Index{known.l2_kib} << 10};
  return with_threads(info, threads);
}

DeviceInfo with_threads(DeviceInfo info, int threads) {
  info.name = interned(name_with_threads(info.name, threads));
  info.units = threads;
  // A few cores fill a desktop's memory channels. Machines with more cores have more channels.
  info.memory_gbps = std::min(threads * info.unit_memory_gbps, std::max(45.0, threads * 3.0));
  return info;
}

std::string name_with_threads(std::string_view name, int threads) {
  return formatted("{}, {} thread{})", name.substr(0, name.rfind(", ")), threads,
                   threads == 1 ? "" : "s");
}

std::optional<DeviceInfo> describe(std::string_view architecture) {
  if (find_cpu_architecture(architecture) == nullptr) return std::nullopt;
  return typical_processor(architecture, "Generic CPU", kTypicalThreads);
}

std::vector<std::string> architectures() {
  std::vector<std::string> names;
  for (const CpuArchitecture& known : kCpuArchitectures) names.emplace_back(known.name);
  return names;
}

}  // namespace accy::jit_cpu
