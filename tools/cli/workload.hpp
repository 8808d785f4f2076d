// The calls that `tune` and `compile` are asked about, each with its target.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runtime/plan/planner.hpp"
#include "tools/cli/grid.hpp"

namespace accy::cli {

// A line of a workload or the command's own call, on one target.
struct WorkItem {
  std::string origin;  // such as `"calls.txt" line 3`; empty for the command's own
  CallArguments call;
  std::string place;  // "cpu", "cuda:0", or the architecture
  Target target;

  // Runs `action`, and puts the origin in front of its failure.
  template <class Action>
  auto naming_origin(Action action) const {
    try {
      return action();
    } catch (const Error& error) {
      if (origin.empty()) throw;
      fail(error.code(), "{}: {}", origin, error.what());
    }
  }
};

struct Workload {
  std::vector<WorkItem> items;
  Table table;  // of the bundle that it came from
};

// From --workload, else OP TENSOR..., else the grid of OP. `gpu` serves where none is numbered.
Workload read_workload(const Arguments& arguments, Planner& planner, int gpu = 0);

// Nothing if the op refuses these sizes, or has nothing to write.
std::optional<Signature> signature_at(const Grid& grid, const Grid::Point& point,
                                      const DeviceInfo& device);
// Those of the points at which there is one. Refuses a grid that the op refuses throughout.
std::vector<std::pair<Grid::Point, Signature>> signatures_of(const Grid& grid,
                                                             const DeviceInfo& device);

// The calls of other ops that a candidate makes, if they write anything.
std::vector<Signature> inner_calls(const Planner& planner, const Analysis& analysis,
                                   const Candidate& candidate);

}  // namespace accy::cli
