#include "tools/choice-bench/measure.hpp"

#include <algorithm>
#include <chrono>
#include <list>

#include "runtime/tuning/check.hpp"
#include "runtime/tuning/timing.hpp"
#include "runtime/tuning/trial.hpp"

namespace accy::choice_bench {
namespace {

// Not the tuner's seed, so that tuning is scored on data that it has not seen.
constexpr std::uint64_t kDataSeed = 2;
// A candidate is not run if it is predicted to be both this slow and this far behind a real time.
constexpr double kSlowNs = 50e6;
constexpr double kOutOfReach = 20;
// How far behind the fastest a candidate may be and still enter the first and the second pass.
constexpr double kFirstPassReach = 4;
constexpr double kSecondPassReach = 2;

double least_time(const std::vector<Measured>& all) {
  double least = all.front().ns;
  for (const Measured& measured : all) {
    if (measured.ran) least = std::min(least, measured.ns);
  }
  return least;
}

void time_within(double reach, const std::vector<Runner>& runners, double seconds,
                 std::vector<Measured>& all) {
  const auto entry = [&](const std::string& kernel) -> Measured& {
    return *std::ranges::find(all, kernel, &Measured::kernel);
  };
  std::vector<Runner> close;
  for (const Runner& runner : runners) {
    if (entry(runner.kernel).ns <= reach * least_time(all)) close.push_back(runner);
  }
  // A race of small problems ends within milliseconds, which one disturbance can cover.
  const auto end = std::chrono::steady_clock::now() + std::chrono::duration<double>(seconds / 2);
  std::map<std::string, Timing> pooled;
  do {
    for (const Timing& timing : race(close, seconds, Losers::keep)) {
      std::ranges::copy(timing.samples_ns, std::back_inserter(pooled[timing.kernel].samples_ns));
    }
  } while (std::chrono::steady_clock::now() < end);
  for (const auto& [kernel, timing] : pooled) entry(kernel).ns = double(timing.median_ns());
}

}  // namespace

std::vector<Measured> measure_all(Context& context, const Analysis& analysis, const Target& target,
                                  double seconds) {
  const Trial trial(analysis.signature(), target, kDataSeed);
  std::list<Executable> executables;
  std::vector<Runner> runners;
  std::vector<Measured> all;
  for (const Candidate* candidate : analysis.ranked()) {
    const double predicted = candidate->predicted_ns;
    all.push_back({candidate->name, predicted, predicted, predicted});
    if (!runners.empty() && predicted > std::max(kSlowNs, kOutOfReach * least_time(all))) continue;
    const Executable* executable = &executables.emplace_back(
        load_checked(context, analysis.signature(), target, {.pinned = candidate->name}));
    runners.push_back({candidate->name, [&trial, executable](int repeats) {
                         return trial.time(*executable, repeats);
                       }});
    // The first run pays for page faults, and any run may be interrupted.
    double least = runners.back().time(1);
    for (int run = 0; run < 3 && least < kSlowNs / (1 + 10 * run); ++run) {
      least = std::min(least, runners.back().time(1));
    }
    all.back().ns = least;
    all.back().ran = true;
  }
  time_within(kFirstPassReach, runners, 0.4 * seconds, all);
  for (Measured& measured : all) measured.first_pass_ns = measured.ns;
  time_within(kSecondPassReach, runners, 0.6 * seconds, all);
  return all;
}

void compile_all(Context& context, const Analysis& analysis, const Target& target) {
  for (const Candidate* candidate : analysis.ranked()) {
    plan_checked(context, analysis.signature(), target, {.pinned = candidate->name}, Goal::compile);
  }
}

}  // namespace accy::choice_bench
