// Timing contenders in turns, so that a drift in clocks, heat or other load favours nobody.
#pragma once

#include <vector>

#include "tools/bench/problem.hpp"

namespace accy::bench {

// Leaves out the peers that are not installed, fills in each contender's rounds, and then checks
// accy's result.
void measure(Contest& contest, int threads);

struct Quartiles {
  explicit Quartiles(std::vector<double> values);

  double low, median, high;
};

// A peer's time over accy's, round by round. Above 1, accy is the faster.
Quartiles speed_up(const Contest& contest, const Contender& peer);

// Of those that do not stand apart; null if there is none.
const Contender* fastest_peer(const Contest& contest);

}  // namespace accy::bench
