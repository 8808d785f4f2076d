// All of a call's candidates: compiled ahead, checked against one another, timed and recorded.
#pragma once

#include <filesystem>
#include <functional>
#include <set>
#include <string>
#include <vector>

#include "runtime/tuning/check.hpp"
#include "runtime/tuning/timing.hpp"

namespace accy::gpu_kit {

// Distinct kernels, in the order in which they will be needed.
class CompileQueue {
 public:
  CompileQueue(Context& context, const Target& target) : context_(context), target_(target) {}

  // Those of the call's default candidate, or of a named one.
  void add(const Signature& call, std::string_view kernel = "");
  void add_candidates(const Signature& call);
  // On every core. A kernel that fails is left for its measurement to report.
  void compile();

 private:
  Context& context_;
  const Target& target_;
  std::set<std::string> seen_;
  std::vector<Source> sources_;
};

// How one call's candidates fared.
struct Standings {
  double predicted_ns = 0;  // for the default
  Timing by_default{};
  Timing fastest{};
  // If the default needs a check on the device: the fastest of those that need none.
  Timing fastest_plain{};
  int timed = 0;
  int too_slow = 0;
  std::vector<std::string> faults{};
};

// A call's data on the device.
struct Subject {
  // Runs a candidate, and returns how its result differs from the first one's.
  std::function<std::string(const Executable&)> verify;
  std::function<double(const Executable&, int repeats)> time;
};

// Adds to times.csv and table.aqt in `folder` after each call.
class CandidateTimer {
 public:
  CandidateTimer(Context& context, std::filesystem::path folder)
      : context_(context), target_(context.backend(cuda(0))), folder_(std::move(folder)) {}

  Standings time(const Signature& call, const Subject& subject);
  // On the family's own data, which the host makes.
  Standings time_on_seeded_data(const Signature& call);

 private:
  void record(const Analysis& analysis, const std::vector<Timing>& timings, bool has_winner) const;

  Context& context_;
  Target target_;
  std::filesystem::path folder_;
};

}  // namespace accy::gpu_kit
