#include "tools/bench/report.hpp"

#include <fmt/core.h>
#include <oneapi/tbb/version.h>

#include <algorithm>
#include <cstdio>
#include <fstream>

namespace accy::bench {
namespace {

std::string processor_model() {
  std::ifstream cpuinfo("/proc/cpuinfo");
  for (std::string line; std::getline(cpuinfo, line);) {
    if (line.starts_with("model name")) return line.substr(line.find(':') + 2);
  }
  return "unnamed processor";
}

// Three digits, or all of those before the point.
std::string figure(double value) {
  return fmt::format("{:.{}f}", value, value < 10 ? 2 : value < 100 ? 1 : 0);
}

std::string time_and_rate(const Contest& contest, const Rounds& rounds) {
  const double ns = median(rounds);
  const std::string time = ns < 1e3   ? figure(ns) + " ns"
                           : ns < 1e6 ? figure(ns / 1e3) + " us"
                                      : figure(ns / 1e6) + " ms";
  const std::string rate = fmt::format(", {} {}", figure(contest.work / ns), contest.rate);
  return time + (contest.rate.empty() ? "" : rate);
}

std::string speed_up(const Rounds& ours, const Rounds& theirs, double target) {
  Rounds ratios(ours.size());
  std::ranges::transform(theirs, ours, ratios.begin(), std::divides());
  const double middle = median(ratios);
  const auto [least, most] = std::ranges::minmax(ratios);
  std::string text = fmt::format("{}x ({} to {})", figure(middle), figure(least), figure(most));
  if (target > 0)
    text += fmt::format(", {} the target of {}x", middle >= target ? "meets" : "misses", target);
  return text;
}

}  // namespace

void print_preamble(int threads) {
  fmt::print("# accy {} beside its peers on the CPU\n\n", ACCY_BENCH_VERSION);
  fmt::print("- {}, {} thread{}\n", processor_model(), threads, threads == 1 ? "" : "s");
  fmt::print("- {}\n- {}\n", matmul_peers(), sort_peers());
  fmt::print("- The standard library of compiler {}, at -O3 -march=native; oneTBB {}\n\n",
             __VERSION__, TBB_runtime_version());
  fmt::print(
      "Times are medians over alternating rounds. The speed-up is the peer's time over accy's: "
      "the\n"
      "median of the rounds, then their range. Peers share batches and rows among the threads, "
      "but\n"
      "sort or scan one row on one thread. Every result was checked against the peer's.\n");
}

void print_table_head(const std::string& group) {
  fmt::print("\n## {}\n\n| problem | accy | peer | peer's time | speed-up | rounds |\n", group);
  fmt::print("| --- | --- | --- | --- | --- | --- |\n");
}

void print_rows(const Problem& problem, const Contest& contest, const Timings& timings) {
  const std::string ours =
      fmt::format("{} | {}", problem.name, time_and_rate(contest, timings.accy));
  const std::size_t rounds = timings.accy.size();
  if (contest.peers.empty()) fmt::print("| {} | | | | {} |\n", ours, rounds);
  for (std::size_t i = 0; i < contest.peers.size(); ++i) {
    fmt::print("| {} | {} | {} | {} | {} |\n", i == 0 ? ours : "|", contest.peers[i].name,
               time_and_rate(contest, timings.peers[i]),
               speed_up(timings.accy, timings.peers[i], i == 0 ? problem.target : 0), rounds);
  }
  std::fflush(stdout);
}

}  // namespace accy::bench
