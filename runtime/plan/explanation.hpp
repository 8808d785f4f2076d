// How a call came to run the kernel that it does. It is put into words only on request.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "runtime/plan/planner.hpp"

namespace accy {

struct Explanation {
  struct Entry {
    std::string name;
    std::string unfit;
    double predicted_ns = 0;
  };

  std::string call{};
  std::string device{};
  std::string operation{};  // what key.operation is the fingerprint of
  TuningKey key{};
  std::vector<Entry> candidates{};  // those that fit, best first, then the others
  Choice choice{};
  std::vector<Fact> facts{};
  std::vector<std::string> steps{};
  std::size_t workspace_bytes = 0;
};

Explanation explain(const PlannedCall& call, const DeviceInfo& device);

// A report for people.
std::string to_string(const Explanation& explanation);

}  // namespace accy
