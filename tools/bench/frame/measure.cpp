#include "tools/bench/frame/measure.hpp"

#include <oneapi/tbb/global_control.h>

#include <algorithm>
#include <chrono>
#include <ctime>
#include <stdexcept>
#include <thread>
#include <utility>

namespace accy::bench {
namespace {

using Clock = std::chrono::steady_clock;

constexpr int kFewestRounds = 3;
constexpr double kSampleNs = 3e6;
// A run this long warms the caches and wakes the threads itself, at no cost that shows.
constexpr double kLongRunNs = 25e6;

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
  return contender.own_time ? contender.own_time() : total;
}

// The time of one run. Short runs are repeated in doubling batches, of which only the last counts:
// the others warm the caches and wake the threads.
double sample(const Contender& contender, int threads) {
  if (threads > 1) let_threads_settle();
  for (int runs = 1;; runs *= 2) {
    const double total = time_runs(contender, runs);
    if (contender.own_time || total >= (runs == 1 ? kLongRunNs : kSampleNs)) return total / runs;
  }
}

// With a cache beside the program, since the user's may hold tuning results.
Runtime untuned_runtime(int threads) {
  const std::filesystem::path program = std::filesystem::read_symlink("/proc/self/exe");
  return Runtime(Config{
      .cache_dir = program.parent_path() / "bench-cache", .tune = Tune::off, .threads = threads});
}

// accy's own contender, with `single` in the place of the setting's runtime while it runs.
Contender on_one_thread(const Contender& accy, Setting& setting, Runtime& single) {
  Contender contender = accy;
  contender.name = "accy on one thread";
  contender.target = {.problems = "every problem", .against = contender.name, .floor = 0.95};
  contender.run = [&accy, &setting, &single] {
    std::swap(setting.runtime, single);
    accy.run();
    std::swap(setting.runtime, single);
  };
  return contender;
}

void verify(const Contest& contest) {
  for (const Contender& peer : contest.peers) {
    if (peer.agrees && !peer.agrees()) throw std::runtime_error("disagrees with " + peer.name);
  }
}

}  // namespace

Result measure(const Problem& problem, int threads, const Effort& effort) {
  const tbb::global_control limit(tbb::global_control::max_allowed_parallelism, threads);
  Setting setting{untuned_runtime(threads), threads};
  Runtime single = untuned_runtime(1);
  Contest contest = problem.set_up(setting);
  Result result{problem.group, problem.name, threads, contest.work, contest.rate};
  // Those that are left out live on, since they may own data that the others use.
  std::vector<Contender> offered = std::exchange(contest.peers, {});
  for (Contender& peer : offered) {
    if (peer.run && !(peer.slow && effort.quick)) contest.peers.push_back(std::move(peer));
  }

  if (threads > 1 && !effort.quick && !contest.accy.own_time) {
    const Contender alone = on_one_thread(contest.accy, setting, single);
    time_runs(alone, 1);
    // A contender that holds a Plan does not notice the exchange.
    if (single.stats().planned > 0) contest.peers.push_back(alone);
  }
  time_runs(contest.accy, 1);
  if (effort.rounds == 0) return result;

  std::vector<bool> finished;
  for (const Contender& peer : contest.peers) {
    const double first = time_runs(peer, 1);
    finished.push_back(peer.slow && first > kLongRunNs);
    result.peers.push_back({peer.name, peer.target.value_or(contest.target),
                            Rounds(finished.back() ? 1 : 0, first / contest.calls)});
  }
  verify(contest);

  const Clock::time_point start = Clock::now();
  for (int round = 0; round < effort.rounds; ++round) {
    if (round >= kFewestRounds && nanoseconds_since(start) > effort.seconds * 1e9) break;
    result.accy.push_back(sample(contest.accy, threads) / contest.calls);
    for (std::size_t i = 0; i < contest.peers.size(); ++i) {
      if (finished[i]) continue;
      result.peers[i].rounds.push_back(sample(contest.peers[i], threads) / contest.calls);
    }
  }
  verify(contest);
  return result;
}

}  // namespace accy::bench
