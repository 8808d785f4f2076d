#pragma once

#include <string>
#include <vector>

#include "runtime/call/signature.hpp"

namespace accy::gpu_kit {

struct SpreadCall {
  std::string text;  // as a line of a workload
  Signature signature;
};

// A few points of each family's own grids, in f32 and bf16. Every grid has had its first before any
// has its second, so a run that is cut short still covers all families.
std::vector<SpreadCall> spread_of_calls();

}  // namespace accy::gpu_kit
