// The terms of the CPU's cost models, and two that CUDA's shares. Times are in nanoseconds.
#pragma once

#include <algorithm>

#include "families/common/cpu_rates.hpp"

namespace accy {

// Arithmetic and memory traffic overlap, so the slower one sets the time.
inline double roofline_ns(double overhead_ns, double memory_ns, double compute_ns) {
  return overhead_ns + std::max(memory_ns, compute_ns);
}

// To move `bytes` through main memory with `busy_units` threads at work.
inline double traffic_ns(const DeviceInfo& device, double bytes, Index busy_units) {
  const auto units = double(std::clamp<Index>(busy_units, 1, device.units));
  return bytes / std::min(device.memory_gbps, units * device.unit_memory_gbps);
}

inline double cycles_ns(const DeviceInfo& device, double cycles) {
  return cycles / device.clock_ghz;
}

// As traffic_ns, for a CPU kernel whose `bytes` may all stay in a cache from call to call.
inline double cached_traffic_ns(const DeviceInfo& device, double bytes, Index threads) {
  const double each = bytes / double(threads);
  if (each <= double(device.cpu.l2_bytes)) {
    return cycles_ns(device, each / rates::l2_bytes_per_cycle(device));
  }
  if (bytes <= double(device.last_level_cache_bytes)) {
    return std::min(cycles_ns(device, each / rates::last_cache_bytes_per_cycle(device)),
                    traffic_ns(device, bytes, threads));
  }
  return traffic_ns(device, bytes, threads);
}

// The CPU threads worth waking for work that takes one of them `serial_ns`.
inline Index useful_threads(const DeviceInfo& device, double serial_ns) {
  const double affordable = serial_ns / std::max(2 * device.launch_ns, 1.0);
  return static_cast<Index>(std::clamp<double>(affordable, 1, device.units));
}

// The rounds that equal tasks take, `slots` at a time. A partial round costs a whole one.
inline double waves(Index tasks, Index slots) {
  return double(ceil_div(tasks, std::max<Index>(slots, 1)));
}

// To start that many tasks. A lone task runs on the calling thread.
inline double startup_ns(const DeviceInfo& device, Index tasks) {
  return std::min<Index>(tasks, device.units) > 1 ? device.launch_ns : 0;
}

}  // namespace accy
