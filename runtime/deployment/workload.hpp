// A workload, read and given its targets: what tuning and packing start from.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "runtime/plan/planner.hpp"
#include "runtime/workload/grid.hpp"

namespace accy {

struct WorkloadLine {
  std::string origin;  // such as `"calls.txt" line 3`; empty for a call that is in no file
  CallArguments call;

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

struct WorkloadFile {
  std::vector<WorkloadLine> lines;
  Table table{};  // if it is a bundle
};

// Reads workload text, or a bundle's. Refuses a bad line by its number.
WorkloadFile read_workload(const std::filesystem::path& path);

// A line on one target.
struct WorkItem : WorkloadLine {
  std::string place;  // "cpu", "cuda:0", or the architecture
  Target target;
};

struct Workload {
  std::vector<WorkItem> items;
  Table table;
};

// Where a workload is to run. If neither of the first two is given, each line says.
struct Destinations {
  std::vector<std::string> architectures{};
  std::optional<Device> device{};
  int gpu = 0;  // for a line that says only "cuda"
};

Workload assign_targets(Context& context, WorkloadFile file, const Destinations& destinations);

// Tuning and packing report their progress to this, and ask it whether to stop. The base class
// shows nothing, and never stops them.
class Progress {
 public:
  virtual ~Progress() = default;

  virtual void expect(std::size_t /*more_steps*/) {}
  // Counts the previous step as done.
  virtual void start(std::string_view /*step*/) {}
  // A tuning then ends after the problem in hand.
  virtual bool is_interrupted() const { return false; }
};

// The first GPU, else the CPU.
Device default_device();
// Refuses an unknown one, and one of another kind than `device`.
DeviceInfo architecture_named(std::string_view name, std::optional<Device> device);

// The calls of other ops that a candidate makes, if they write anything.
std::vector<Signature> calls_made_by(const Context& context, const Analysis& analysis,
                                     const Candidate& candidate);

}  // namespace accy
