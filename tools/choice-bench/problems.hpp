// The problems on which choices are scored.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "runtime/call/signature.hpp"

namespace accy::choice_bench {

inline constexpr std::string_view kGroups[] = {"matmul", "sort", "scan"};

struct Drawn {
  std::string_view group;
  std::string line;  // as the command line takes it
  Signature signature;
};

// Sizes are log-uniform. A problem depends only on the seed, the group and its number in the group.
Drawn draw(std::uint64_t seed, std::string_view group, int number, const DeviceInfo& device);

// A workload of grids over the types, layouts and ranges that are drawn from.
std::string grid_workload();

}  // namespace accy::choice_bench
