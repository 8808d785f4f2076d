// The cost model of the CPU's streaming kernels, and what other CPU models share with it.
#pragma once

#include <limits>

#include "families/common/cost.hpp"

namespace accy {

inline constexpr Index kCacheLineBytes = 64;
// A quicker pass over memory has its data in the caller's cache. Other threads would take longer to
// fetch it from there than they save.
inline constexpr double kLeastSharedPassNs = 50'000;

// The cycle counts are those of 32-byte vectors. This is how much longer an instruction takes on
// the device's own: 2 where 64 bytes go through units of half that width.
inline double vector_slots(const DeviceInfo& device) {
  return std::max(1.0, device.cpu.vector_bytes / std::max(device.f32_flops_per_cycle, 32.0));
}

// The work of a CPU kernel that streams through memory. Its predicted time and its division among
// threads follow from the same figures.
struct CpuEffort {
  double cycles = 0;
  double bytes = 0;
  bool cacheable = true;  // false with stores that bypass the caches
  Index pieces = std::numeric_limits<std::int32_t>::max();  // equal parts that can run at once
  double least_shared_ns = 0;  // work that takes one thread less than this stays on it

  Index threads(const DeviceInfo& device) const {
    const double serial_ns = ns_on(device, 1);
    return serial_ns < least_shared_ns ? 1 : std::min(pieces, useful_threads(device, serial_ns));
  }
  // More than there are threads, so that one that starts late is not waited for.
  Index tasks(const DeviceInfo& device) const {
    return threads(device) == 1 ? 1 : std::min(pieces, 4 * threads(device));
  }
  double ns(const DeviceInfo& device) const { return ns_on(device, threads(device)); }

  double ns_on(const DeviceInfo& device, Index thread_count) const {
    const double longest_share = waves(pieces, thread_count) / double(pieces);
    const double memory = (cacheable ? cached_traffic_ns : traffic_ns)(device, bytes, thread_count);
    const double compute = cycles_ns(device, cycles * longest_share);
    const double exposed = rates::streaming_exposed(device) * std::min(memory, compute);
    return roofline_ns(startup_ns(device, thread_count) + exposed, memory, compute);
  }
};

}  // namespace accy
