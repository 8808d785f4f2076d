#include "tools/bench/measure.hpp"

#include <algorithm>
#include <chrono>
#include <ctime>
#include <stdexcept>
#include <thread>

namespace accy::bench {
namespace {

using Clock = std::chrono::steady_clock;

constexpr int kFewestRounds = 3;
constexpr double kSampleNs = 10e6;

double nanoseconds_since(Clock::time_point start) {
  return std::chrono::duration<double, std::nano>(Clock::now() - start).count();
}

// Waits until the last contender's idle threads have stopped spinning.
void let_threads_settle() {
  constexpr std::chrono::milliseconds kNap{5};
  constexpr std::clock_t kQuietTicks = CLOCKS_PER_SEC / 2000;
  for (int naps = 0; naps < 100; ++naps) {
    const std::clock_t before = std::clock();
    std::this_thread::sleep_for(kNap);
    if (std::clock() - before < kQuietTicks) return;
  }
}

double time_runs(const Contender& contender, int runs) {
  const int batch = contender.reset ? 1 : runs;
  double total = 0;
  for (int done = 0; done < runs; done += batch) {
    if (contender.reset) contender.reset();
    const Clock::time_point start = Clock::now();
    for (int i = 0; i < batch; ++i) contender.run();
    total += nanoseconds_since(start);
  }
  return total;
}

// The time of one run. Short runs are repeated in doubling batches, of which only the last counts:
// the others warm the caches and wake the threads.
double sample(const Contender& contender) {
  let_threads_settle();
  for (int runs = 1;; runs *= 2) {
    const double total = time_runs(contender, runs);
    if (total >= (runs == 1 ? 5 * kSampleNs : kSampleNs / 2)) return total / runs;
  }
}

}  // namespace

Timings measure(const Contest& contest, int rounds, double seconds) {
  time_runs(contest.accy, 1);
  for (const Contender& peer : contest.peers) time_runs(peer, 1);
  const auto verify = [&] {
    for (const Contender& peer : contest.peers) {
      if (peer.agrees && !peer.agrees()) throw std::runtime_error("disagrees with " + peer.name);
    }
  };
  verify();

  Timings timings{.accy = {}, .peers = std::vector<Rounds>(contest.peers.size())};
  const Clock::time_point start = Clock::now();
  for (int round = 0; round < rounds; ++round) {
    if (round >= kFewestRounds && nanoseconds_since(start) > seconds * 1e9) break;
    timings.accy.push_back(sample(contest.accy) / contest.calls);
    for (std::size_t i = 0; i < contest.peers.size(); ++i) {
      timings.peers[i].push_back(sample(contest.peers[i]) / contest.calls);
    }
  }
  verify();
  return timings;
}

double median(Rounds values) {
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

}  // namespace accy::bench
