#include "runtime/tuning/timing.hpp"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <limits>

namespace accy {
namespace {

constexpr int kMostRounds = 31;
// A loser's best run is this much slower than the leader's median.
constexpr double kClearLoss = 1.3;
// Short kernels are repeated until a sample is long beside the clock's resolution.
constexpr double kShortestSampleNs = 100e3;
constexpr double kMostRepeats = 1000;
constexpr std::uint64_t kNoTime = std::numeric_limits<std::uint64_t>::max();

// The best that one run of a kernel has done, which a stall leaves as it was.
struct Pace {
  double device_ns = INFINITY;
  double host_seconds = INFINITY;
  bool dropped = false;

  // Where the host is far slower than the device's clock says, its time bounds them too.
  int repeats_within(double seconds) const {
    const double wanted = kShortestSampleNs / std::max(device_ns, 1.0);
    return static_cast<int>(
        std::clamp(std::min(wanted, seconds / host_seconds), 1.0, kMostRepeats));
  }
};

// A median of zero is no measurement.
std::uint64_t fastest_median(const std::vector<Timing>& timings) {
  std::uint64_t fastest = kNoTime;
  for (const Timing& timing : timings) {
    if (timing.median_ns() != 0) fastest = std::min(fastest, timing.median_ns());
  }
  return fastest;
}

}  // namespace

std::vector<Timing> race(const std::vector<Runner>& runners, double seconds, Losers losers,
                         background::Job* job) {
  const auto now = [] { return std::chrono::steady_clock::now(); };
  const auto since = [&](auto start) {
    return std::chrono::duration<double>(now() - start).count();
  };
  auto start = now();
  const auto yield = [&] {
    const auto rest_start = now();
    if (job != nullptr) job->yield();
    start += now() - rest_start;
  };

  std::vector<Timing> timings;
  std::vector<Pace> paces(runners.size());
  const double seconds_each = seconds / (kMostRounds * runners.size());
  const auto sample = [&](std::size_t i) {
    yield();
    Pace& pace = paces[i];
    const int repeats = pace.repeats_within(seconds_each);
    const auto sample_start = now();
    const double ns = runners[i].time(repeats);
    pace.host_seconds = std::min(pace.host_seconds, since(sample_start) / repeats);
    pace.device_ns = std::min(pace.device_ns, ns);
    return ns;
  };
  // A stall may use up the budget, but not cut the race so short that it picks the winner.
  const auto has_time_after = [&](int rounds) {
    double least_round = 0;
    for (const Pace& pace : paces) least_round += pace.host_seconds;
    return since(start) < seconds || (rounds < kEnoughRounds && rounds * least_round < seconds);
  };

  for (std::size_t i = 0; i < runners.size(); ++i) {
    timings.push_back({.kernel = runners[i].kernel});
    sample(i);  // to warm up
  }
  for (int round = 1; round <= kMostRounds; ++round) {
    for (std::size_t turn = 0; turn < runners.size(); ++turn) {
      const std::size_t i = (turn + round) % runners.size();
      if (!paces[i].dropped) timings[i].samples_ns.push_back(std::llround(sample(i)));
    }
    const bool has_time = has_time_after(round);
    if (!has_time && (losers == Losers::keep || round >= kEnoughRounds)) break;
    if (has_time && (losers == Losers::keep || round < kEnoughRounds)) continue;
    const double hopeless = kClearLoss * static_cast<double>(fastest_median(timings));
    for (Pace& pace : paces) pace.dropped |= pace.device_ns > hopeless;
    if (std::ranges::count(paces, false, &Pace::dropped) < 2) break;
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
