// Timing candidates fairly, and deciding whether one has won.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "runtime/base/background.hpp"
#include "runtime/tables/results.hpp"

namespace accy {

struct Runner {
  std::string kernel;
  // Runs it that many times, and returns the nanoseconds of one.
  std::function<double(int repeats)> time;
};

// The fewest samples whose median survives one outlier.
inline constexpr int kEnoughRounds = 3;

// Whether to stop timing the runners that are clearly slower than the leader.
enum class Losers { drop, keep };

// Warms up, then times in interleaved rounds, so that drift favours nobody, for about `seconds`.
// Every runner gets at least one sample. It gets three if only a stall has used up the time, or if
// losers are dropped and it is not one. The time that a background job sleeps does not count.
std::vector<Timing> race(const std::vector<Runner>& runners, double seconds, Losers losers,
                         background::Job* job = nullptr);

// The timings are in the model's order, best first. Of those within 2% of the fastest, the first
// wins. If all are within 2%, that is a tie, and there is no winner.
std::optional<Record> clear_winner(const std::vector<Timing>& timings);

}  // namespace accy
