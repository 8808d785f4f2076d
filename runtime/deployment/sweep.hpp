// Tuning a whole workload. A call is tuned after the calls that it makes. A grid is tuned at its
// points, and then between neighbours whose winners differ. Each result goes to the cache folder as
// soon as it is measured, so an interrupted run can resume.
#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "runtime/deployment/workload.hpp"

namespace accy {

// The Ith of N shares of the work, from 0.
struct Shard {
  Index index = 0;
  Index count = 1;
};

struct SweepOptions {
  Shard shard{};
  bool again = false;  // measure what has a current result too
  // The workload is one call. It is measured whatever is known, and any failure is thrown.
  bool single_call = false;
  std::optional<std::filesystem::path> times{};  // see tuning/times.hpp
  Table finished{};                              // the rows of an earlier run that had no cache
};

struct TunedProblem {
  std::string line;  // as in a workload
  std::string device;
  TuningKey key;
  std::string untuned;   // the model's choice
  std::string kernel{};  // the winner, or after a tie the model's choice
  std::shared_ptr<const TuningResult> result{};
  bool measured = false;  // by this run
  std::string skipped{};  // why it was skipped; empty if it was not

  // 0 if it was not timed.
  double median_ns(const std::string& name) const;
  std::optional<double> speed_up() const;
};

struct SweepResult {
  std::vector<TunedProblem> problems;
  std::optional<TunedProblem> only;  // with `single_call`, that call's own problem
};

// Every line is checked before anything is measured.
SweepResult tune_workload(Context& context, const Workload& workload, const SweepOptions& options,
                          Progress& progress);

}  // namespace accy
