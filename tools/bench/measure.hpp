#pragma once

#include <vector>

#include "tools/bench/problem.hpp"

namespace accy::bench {

// The nanoseconds of one call, in each round.
using Rounds = std::vector<double>;

struct Timings {
  Rounds accy;
  std::vector<Rounds> peers;
};

// Runs everybody once, and throws if a peer disagrees with accy. Then times them in turns, so that
// noise falls on all alike: for `rounds` rounds, or as few as 3 once `seconds` have passed.
Timings measure(const Contest& contest, int rounds, double seconds);

double median(Rounds values);

}  // namespace accy::bench
