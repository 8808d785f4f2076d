#include "tools/bench/measure.hpp"

#include <algorithm>
#include <thread>

#include "support/text.hpp"

namespace accy::bench {
namespace {

// A run this long warms the caches and wakes the threads itself, at no cost that shows.
constexpr double kLongRunNs = 25e6;
// In case a timer's clock stands still.
constexpr int kMostRuns = 1 << 24;

// Waits until a contender's idle threads have stopped spinning.
void let_threads_settle(const Contender& contender) {
  constexpr std::chrono::milliseconds kNap{5};
  const auto busy_time = [&] {
    timespec time{};
    clock_gettime(contender.cpu_clock, &time);
    return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
  };
  for (int naps = 0; naps < 100; ++naps) {
    const auto before = busy_time();
    std::this_thread::sleep_for(kNap);
    if (10 * (busy_time() - before) < kNap) return;
  }
}

// The time of one run. Short runs are repeated in doubling batches, of which only the last counts:
// the others warm the caches and wake the threads.
double sample(const Contender& contender, double sample_ns) {
  if (sample_ns == 0) return contender.time(1);
  for (int runs = 1;; runs *= 2) {
    const double total = contender.time(runs);
    if (total >= (runs == 1 ? kLongRunNs : sample_ns) || runs == kMostRuns) return total / runs;
  }
}

void take_turns(Contest& contest, int threads) {
  std::vector<Contender*> entrants{&contest.accy};
  for (Contender& peer : contest.peers) entrants.push_back(&peer);
  // The first run compiles, and touches new memory.
  std::erase_if(entrants, [&](Contender* contender) {
    const double first = contender->time(1);
    if (threads > 1) let_threads_settle(*contender);
    if (contender->slow && first > kLongRunNs) contender->rounds = {first / contest.calls};
    return !contender->rounds.empty();
  });

  const Effort& effort = contest.effort;
  const auto now = std::chrono::steady_clock::now;
  const auto enough = now() + std::chrono::duration<double>(effort.seconds);
  for (int round = 0; round < (now() < enough ? effort.most_rounds : effort.fewest_rounds);
       ++round) {
    for (Contender* contender : entrants) {
      contender->rounds.push_back(sample(*contender, effort.sample_ns) / contest.calls);
      if (threads > 1) let_threads_settle(*contender);
    }
    // Each has its turn at going first.
    std::ranges::rotate(entrants, entrants.begin() + 1);
  }
}

void compare_results(Contest& contest) {
  std::vector<std::string> agreeing;
  for (const Contender& peer : contest.peers) {
    if (!peer.agrees) continue;
    if (!peer.agrees()) refuse("disagrees with {}", peer.name);
    agreeing.push_back(peer.name);
  }
  if (!agreeing.empty()) contest.check = "agrees with " + joined(agreeing);
}

}  // namespace

void measure(Contest& contest, int threads) {
  if (!contest.accy.time) {
    contest.check = "skipped: what it needs is not installed";
    return;
  }
  std::erase_if(contest.peers, [&](const Contender& peer) {
    if (!peer.time) contest.add_note(peer.name + " is not installed");
    return !peer.time;
  });
  take_turns(contest, threads);
  compare_results(contest);
  contest.conclude();
}

Quartiles::Quartiles(std::vector<double> values) {
  std::ranges::sort(values);
  const std::size_t last = values.size() - 1;
  low = values[values.size() / 4];
  median = (values[last / 2] + values[last - last / 2]) / 2;
  high = values[last - values.size() / 4];
}

Quartiles speed_up(const Contest& contest, const Contender& peer) {
  std::vector<double> ratios = contest.accy.rounds;
  for (std::size_t i = 0; i < ratios.size(); ++i) {
    ratios[i] = peer.rounds[i % peer.rounds.size()] / ratios[i];
  }
  return Quartiles(ratios);
}

const Contender* fastest_peer(const Contest& contest) {
  const Contender* fastest = nullptr;
  for (const Contender& peer : contest.peers) {
    if (peer.apart) continue;
    if (fastest == nullptr || speed_up(contest, peer).median < speed_up(contest, *fastest).median) {
      fastest = &peer;
    }
  }
  return fastest;
}

}  // namespace accy::bench
