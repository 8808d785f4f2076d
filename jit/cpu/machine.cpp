#include "jit/cpu/machine.hpp"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <fstream>

#include "jit/cpu/architecture.hpp"
#include "jit/cpu/processor.hpp"
#include "support/control_groups.hpp"
#include "support/file.hpp"
#include "support/text.hpp"

namespace accy::jit_cpu {
namespace {

// The whole threads that one control group allows. No limit is written "max" or -1.
std::optional<int> group_thread_limit(const std::filesystem::path& group) {
  Index quota = 0;
  Index period = 0;
  if (!(std::ifstream(path_in(group, "cpu.max")) >> quota >> period)) {
    std::ifstream(path_in(group, "cpu.cfs_quota_us")) >> quota;
    std::ifstream(path_in(group, "cpu.cfs_period_us")) >> period;
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  return static_cast<int>(std::min<Index>(ceil_div(quota, period), INT_MAX));
}

// By the main thread's mask: the caller's may be pinned to one core.
int allowed_threads() {
  std::array<cpu_set_t, 8> mask{};
  sched_getaffinity(getpid(), sizeof mask, mask.data());
  const int cores = std::max(1, CPU_COUNT_S(sizeof mask, mask.data()));
  return std::min(cores, cgroup_thread_limit().value_or(cores));
}

// The first core's, so that a machine with two kinds of core gives one answer.
void read_cache_sizes(DeviceInfo& info) {
  for (int index = 0;; ++index) {
    const std::string folder = formatted("/sys/devices/system/cpu/cpu0/cache/index{}/", index);
    int level = 0;
    std::string type;
    Index kib = 0;
    std::ifstream(folder + "level") >> level;
    std::ifstream(folder + "type") >> type;
    std::ifstream(folder + "size") >> kib;
    if (level == 0) return;
    if (type == "Instruction" || kib <= 0) continue;
    if (level == 1) info.cpu.l1_bytes = kib << 10;
    if (level == 2) info.cpu.l2_bytes = kib << 10;
    if (level >= 2) info.last_level_cache_bytes = kib << 10;
  }
}

}  // namespace

std::optional<int> cgroup_thread_limit(const std::filesystem::path& root) {
  std::optional<int> tightest;
  for (const ControlGroup& group : control_groups(root, "cpu")) {
    const std::optional<int> limit = group_thread_limit(group.folder);
    if (limit && (!tightest || *limit < *tightest)) tightest = limit;
  }
  return tightest;
}

DeviceInfo this_machine(int threads) {
  const Processor processor = this_processor();
  DeviceInfo info = typical_processor(processor.architecture, processor.model,
                                      threads > 0 ? threads : allowed_threads());
  info.vendor_id = processor.vendor_id;
  info.device_id = processor.device_id;
  info.target += processor.refinements;
  if (processor.halves_vectors) {
    info.f32_flops_per_cycle /= 2;
    info.f64_flops_per_cycle /= 2;
  }
  read_cache_sizes(info);
  return info;
}

}  // namespace accy::jit_cpu
