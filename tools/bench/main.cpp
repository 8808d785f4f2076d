// accy_bench: times accy's CPU kernels, through the public API, beside other libraries.
#include <fmt/core.h>
#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/info.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cmath>

#include "tools/bench/measure.hpp"
#include "tools/bench/problem.hpp"
#include "tools/bench/report.hpp"

namespace accy::bench {
namespace {

// After this long a problem gets no more than its fewest rounds, unless it is a headline.
constexpr double kSecondsPerProblem = 1;

std::string full_name(const Problem& problem) { return problem.group + ": " + problem.name; }

bool matches(const Problem& problem, const std::string& filter) {
  if (filter == "headline") return problem.target > 0;
  return full_name(problem).find(filter) != std::string::npos;
}

Problems select_problems(const std::vector<std::string>& filters) {
  Problems problems;
  add_matmul_problems(problems);
  add_sort_problems(problems);
  add_scan_problems(problems);
  add_dispatch_problems(problems);
  for (const std::string& filter : filters) {
    if (std::ranges::none_of(problems, [&](const Problem& p) { return matches(p, filter); })) {
      throw CLI::ValidationError(filter, "no problem's name has this; see --list");
    }
  }
  if (filters.empty()) return problems;
  std::erase_if(problems, [&](const Problem& p) {
    return std::ranges::none_of(filters, [&](const std::string& f) { return matches(p, f); });
  });
  return problems;
}

// A problem that fails is reported, and the others still run.
bool run_problems(const Problems& problems, int threads, int rounds) {
  const tbb::global_control limit(tbb::global_control::max_allowed_parallelism, threads);
  const Setting setting{Runtime(Config{.threads = threads}), threads};
  print_preamble(threads);
  bool all_right = true;
  std::string group;
  for (const Problem& problem : problems) {
    if (problem.group != group) print_table_head(group = problem.group);
    try {
      const Contest contest = problem.set_up(setting);
      print_rows(problem, contest,
                 measure(contest, rounds, problem.target > 0 ? INFINITY : kSecondsPerProblem));
    } catch (const std::exception& error) {
      fmt::print("| {} | failed | | | | |\n", problem.name);
      fmt::print(stderr, "{}: {}\n", full_name(problem), error.what());
      all_right = false;
    }
  }
  return all_right;
}

}  // namespace
}  // namespace accy::bench

int main(int argc, char** argv) {
  using namespace accy::bench;
  std::vector<std::string> filters;
  int threads = tbb::info::default_concurrency();
  int rounds = 11;
  bool list = false;
  CLI::App app("Times accy on the CPU beside other libraries, and prints Markdown.", "accy_bench");
  app.add_option("filter", filters,
                 "Run the problems whose names have any of these; `headline` picks the main three");
  app.add_option("--threads", threads, "Threads for accy and for each peer")
      ->check(CLI::Range(1, threads))
      ->capture_default_str();
  app.add_option("--rounds", rounds, "Rounds for each problem; slow ones get fewer")
      ->check(CLI::Range(1, 1000))
      ->capture_default_str();
  app.add_flag("--list", list, "Print the problems' names and run nothing");
  try {
    app.parse(argc, argv);
    const Problems problems = select_problems(filters);
    if (!list) return run_problems(problems, threads, rounds) ? 0 : 1;
    for (const Problem& problem : problems) fmt::print("{}\n", full_name(problem));
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  } catch (const std::exception& error) {
    fmt::print(stderr, "{}\n", error.what());
    return 1;
  }
}
