#include "runtime/tables/thread_counts.hpp"

#include <mutex>

#include "jit/cpu/architecture.hpp"
#include "runtime/tables/key.hpp"

namespace accy {

int ThreadCounts::find(const DeviceInfo& cpu, std::uint64_t fingerprint) {
  constexpr int kMostTried = 1024;
  const std::lock_guard lock(mutex_);
  std::map<std::uint64_t, int>& counts = counts_[device_fingerprint(cpu)];
  if (counts.empty()) {
    DeviceInfo other = cpu;
    for (int threads = 1; threads <= kMostTried; ++threads) {
      const std::string name = jit_cpu::name_with_threads(cpu.name, threads);
      other.name = name;
      counts.emplace(device_fingerprint(other), threads);
    }
  }
  const auto found = counts.find(fingerprint);
  return found != counts.end() ? found->second : 0;
}

}  // namespace accy
