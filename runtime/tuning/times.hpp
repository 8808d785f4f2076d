// A CSV file of candidates' times, to which the cost model is fitted. It holds calls and
// not the model's terms, so its times still serve when the model has changed.
#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "runtime/call/signature.hpp"
#include "runtime/tuning/timing.hpp"

namespace accy {

// Adds a line for each of the timings, after the header if the file is new. Refuses a
// file of something else, even with no timings.
void append_times(const std::filesystem::path& path, const Signature& call,
                  const DeviceInfo& device, std::span<const Timing> timings);

struct TimesRow {
  std::string origin;  // such as `"times.csv" line 3`
  DeviceInfo device;
  std::string call;  // as a line of a workload
  std::string kernel;
  double ns = 0;
};

std::vector<TimesRow> read_times(const std::filesystem::path& path);

}  // namespace accy
