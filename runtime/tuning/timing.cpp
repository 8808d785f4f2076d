#include "runtime/tuning/timing.hpp"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <limits>

#include "runtime/tuning/background.hpp"

namespace accy {
namespace {

constexpr int kMostRounds = 31;
constexpr int kRoundsBeforeDropping = 3;
// A loser's best sample is this much slower than the leader's median.
constexpr double kClearLoss = 1.3;
// Short kernels are repeated until a sample is long beside the clock's resolution.
constexpr double kShortestSampleNs = 100e3;
constexpr double kMostRepeats = 1000;
constexpr std::uint64_t kNoTime = std::numeric_limits<std::uint64_t>::max();

// A median of zero is no measurement.
std::uint64_t fastest_median(const std::vector<Timing>& timings) {
  std::uint64_t fastest = kNoTime;
  for (const Timing& timing : timings) {
    if (timing.median_ns() != 0) fastest = std::min(fastest, timing.median_ns());
  }
  return fastest;
}

}  // namespace

std::uint64_t Timing::median_ns() const {
  if (samples_ns.empty()) return 0;
  std::vector<std::uint64_t> sorted = samples_ns;
  std::ranges::sort(sorted);
  return (sorted[(sorted.size() - 1) / 2] + sorted[sorted.size() / 2]) / 2;
}

std::vector<Timing> race(const std::vector<Runner>& runners, double seconds, Losers losers) {
  const auto now = [] { return std::chrono::steady_clock::now(); };
  const auto since = [&](auto start) {
    return std::chrono::duration<double>(now() - start).count();
  };
  auto start = now();
  const auto yield = [&] {
    const auto rest_start = now();
    background::yield();
    start += now() - rest_start;
  };

  std::vector<Timing> timings;
  std::vector<int> repeats;  // 0 once dropped
  for (const Runner& runner : runners) {
    timings.push_back({.kernel = runner.kernel});
    yield();
    const auto warm_up_start = now();
    const double first_ns = runner.time(1);
    // Where the host is far slower than the device's clock says, the budget bounds the repeats too.
    const double affordable = seconds / (kMostRounds * runners.size() * since(warm_up_start));
    const double wanted = std::min(kShortestSampleNs / std::max(first_ns, 1.0), affordable);
    repeats.push_back(static_cast<int>(std::clamp(wanted, 1.0, kMostRepeats)));
  }

  for (int round = 1; round <= kMostRounds && (round == 1 || since(start) < seconds); ++round) {
    for (std::size_t turn = 0; turn < runners.size(); ++turn) {
      const std::size_t i = (turn + round) % runners.size();
      if (repeats[i] == 0) continue;
      yield();
      timings[i].samples_ns.push_back(std::llround(runners[i].time(repeats[i])));
    }
    if (losers == Losers::keep || round < kRoundsBeforeDropping) continue;
    const double hopeless = kClearLoss * static_cast<double>(fastest_median(timings));
    for (std::size_t i = 0; i < runners.size(); ++i) {
      if (static_cast<double>(std::ranges::min(timings[i].samples_ns)) > hopeless) repeats[i] = 0;
    }
    if (std::ranges::count_if(repeats, [](int count) { return count != 0; }) < 2) break;
  }
  return timings;
}

std::optional<Record> clear_winner(const std::vector<Timing>& timings) {
  const std::uint64_t fastest = fastest_median(timings);
  Record record{.kernel = {}, .winner_ns = fastest, .runner_up_ns = kNoTime};
  for (const Timing& timing : timings) {
    const std::uint64_t median = timing.median_ns();
    if (median == 0) continue;
    if (median != fastest && median >= fastest + fastest * 2 / 100) {
      record.runner_up_ns = std::min(record.runner_up_ns, median);
    } else if (record.kernel.empty()) {
      record.kernel = timing.kernel;
      record.samples = static_cast<std::uint32_t>(timing.samples_ns.size());
    }
  }
  return record.runner_up_ns != kNoTime ? std::optional(record) : std::nullopt;
}

}  // namespace accy
