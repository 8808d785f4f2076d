// A CPU's fingerprint covers its count of threads, and a table holds only the fingerprint. This
// tells which other fingerprints are of the same processor, by trying each count.
#pragma once

#include <cstdint>
#include <map>

#include "jit/device_info.hpp"
#include "support/process.hpp"

namespace accy {

class ThreadCounts {
 public:
  // The count with which the CPU would have that fingerprint; 0 if there is none up to 1024.
  int find(const DeviceInfo& cpu, std::uint64_t fingerprint);

 private:
  Mutex mutex_;
  // By the CPU's own fingerprint, and then the other.
  std::map<std::uint64_t, std::map<std::uint64_t, int>> counts_;
};

}  // namespace accy
