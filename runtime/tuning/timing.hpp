// Timing rivals fairly, and deciding whether one has won.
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

// The fewest whose median one stall cannot decide.
inline constexpr int kEnoughRounds = 3;

enum class Losers { drop, keep };

// Warms up, then times in interleaved rounds, so that drift favours nobody, for about `seconds`.
// Every runner gets at least one sample, and three if they fit but for a stall. Where losers are
// dropped, those that are close get three in any case. A background job's rests do not count.
std::vector<Timing> race(const std::vector<Runner>& runners, double seconds, Losers losers,
                         background::Job* job = nullptr);

// The margin rule, on timings in the model's order, best first. Those within 2% of the fastest
// count as one, under the name of the first. It wins if anything else was measured.
std::optional<Record> clear_winner(const std::vector<Timing>& timings);

}  // namespace accy
