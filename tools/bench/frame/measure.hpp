#pragma once

#include "tools/bench/frame/results.hpp"
#include "tools/bench/problem.hpp"

namespace accy::bench {

struct Effort {
  int rounds;      // at most; with none, accy runs once and nothing is timed
  double seconds;  // after which a problem gets no more than 3 rounds
  bool quick;      // leaves out slow peers, and accy on one thread
};

// Runs everybody once, and throws if a peer disagrees with accy. Then times them in turns, so that
// noise falls on all alike. On several threads, accy on one thread is among the peers.
Result measure(const Problem& problem, int threads, const Effort& effort);

}  // namespace accy::bench
