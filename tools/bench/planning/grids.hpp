// Problems that are points of tuning grids.
#pragma once

#include <string>
#include <vector>

#include "runtime/workload/flags.hpp"
#include "runtime/workload/grid.hpp"
#include "runtime/workload/text.hpp"

namespace accy::bench {

// One for each call in a workload's text.
inline std::vector<Grid> grids_of(std::string_view workload) {
  std::vector<Grid> grids;
  for (const std::string_view line : workload_lines(workload)) {
    if (const auto words = split_words(line); !words.empty()) grids.emplace_back(parse_call(words));
  }
  return grids;
}

// As the command line takes it.
inline std::string name_of(const Signature& call, const DeviceInfo& device) {
  return replaced(replaced(workload_line(call, device, {}), " --device cuda", ""), " --device cpu",
                  "");
}

}  // namespace accy::bench
