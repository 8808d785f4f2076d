#pragma once

#include <limits>

#include "families/common/cost.hpp"

namespace accy {

inline constexpr Index kCacheLineBytes = 64;

// The work of a CPU kernel that streams through memory. Its predicted time and its division among
// threads follow from the same figures.
struct CpuEffort {
  double cycles = 0;
  double bytes = 0;
  bool cacheable = true;  // false with stores that bypass the caches
  Index pieces = std::numeric_limits<std::int32_t>::max();  // equal parts that can run at once

  Index threads(const DeviceInfo& device) const {
    return std::min(pieces, useful_threads(device, ns_on(device, 1)));
  }
  // More than there are threads, so that one that starts late is not waited for.
  Index tasks(const DeviceInfo& device) const {
    return threads(device) == 1 ? 1 : std::min(pieces, 4 * threads(device));
  }
  double ns(const DeviceInfo& device) const { return ns_on(device, threads(device)); }

  double ns_on(const DeviceInfo& device, Index thread_count) const {
    const double longest_share = waves(pieces, thread_count) / static_cast<double>(pieces);
    return roofline_ns(startup_ns(device, thread_count),
                       (cacheable ? cached_traffic_ns : traffic_ns)(device, bytes, thread_count),
                       cycles_ns(device, cycles * longest_share));
  }
};

}  // namespace accy
