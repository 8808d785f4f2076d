// accy_bench: times accy's CPU kernels, through the public API, beside other libraries.
#include <fmt/core.h>
#include <oneapi/tbb/info.h>
#include <oneapi/tbb/version.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cstdio>
#include <fstream>

#include "tools/bench/frame/measure.hpp"
#include "tools/bench/frame/report.hpp"
#include "tools/bench/peers/library.hpp"
#include "tools/bench/problem.hpp"

namespace accy::bench {
namespace {

struct Options {
  std::vector<std::string> filters;
  std::vector<int> threads;
  Effort effort{.rounds = 11, .seconds = 0.5, .quick = false};
  std::uint64_t seed = 1;
  bool list = false;
  std::string save;
  std::vector<std::string> load;
  std::string markdown;
  std::string chart;
};

Options& options() {
  static Options given;
  return given;
}

Problems all_problems() {
  Problems problems;
  add_matmul_problems(problems);
  add_syrk_problems(problems);
  add_sort_problems(problems);
  add_topk_problems(problems);
  add_scan_problems(problems);
  add_einsum_problems(problems);
  add_small_problems(problems);
  add_dispatch_problems(problems);
  add_first_call_problems(problems);
  return problems;
}

std::string full_name(const Problem& problem) { return problem.group + ": " + problem.name; }

// A filter's parts, between stars, must come in order. A leading ^ ties it to the start.
bool matches(const Problem& problem, std::string_view filter) {
  const std::string name = "^" + full_name(problem);
  if (problem.on_request && filter.find(problem.group) == std::string::npos) return false;
  std::size_t at = 0;
  while (!filter.empty() && at != std::string::npos) {
    const std::string_view part = filter.substr(0, filter.find('*'));
    filter.remove_prefix(std::min(part.size() + 1, filter.size()));
    at = name.find(part, at);
    if (at != std::string::npos) at += part.size();
  }
  return at != std::string::npos;
}

Problems selected_problems() {
  const std::vector<std::string>& filters = options().filters;
  Problems problems = all_problems();
  for (const std::string& filter : filters) {
    if (std::ranges::none_of(problems, [&](const Problem& p) { return matches(p, filter); })) {
      throw CLI::ValidationError(filter, "no problem's name has this; see --list");
    }
  }
  std::erase_if(problems, [&](const Problem& p) {
    if (filters.empty()) return p.on_request && !options().list;
    return std::ranges::none_of(filters, [&](const std::string& f) { return matches(p, f); });
  });
  return problems;
}

std::string processor_model() {
  std::ifstream cpuinfo("/proc/cpuinfo");
  for (std::string line; std::getline(cpuinfo, line);) {
    if (line.starts_with("model name")) return line.substr(line.find(':') + 2);
  }
  return "unnamed";
}

// A problem that fails is reported, and the others still run.
bool run_problems(const Problems& problems, Results& results) {
  note_peer("Processor", processor_model());
  note_peer("accy", ACCY_BENCH_VERSION);
  note_peer("Standard library", "of compiler " __VERSION__ ", at -O3 -march=native");
  note_peer("oneTBB", TBB_runtime_version());
  bool all_right = true;
  for (const Problem& problem : problems) {
    for (const int threads : options().threads) {
      Result result;
      try {
        result = measure(problem, threads, options().effort);
      } catch (const std::exception& error) {
        fmt::print(stderr, "{} failed: {}\n", full_name(problem), error.what());
        all_right = false;
      }
      if (result.accy.empty()) continue;
      fmt::print("{}", progress_line(result));
      std::fflush(stdout);
      if (!options().save.empty()) append_result(options().save, result, noted_peers());
      add_result(results, std::move(result));
    }
  }
  results.about = noted_peers();
  return all_right;
}

void parse(CLI::App& app, int argc, char** argv) {
  Options& given = options();
  const int cores = tbb::info::default_concurrency();
  given.threads = cores == 1 ? std::vector{1} : std::vector{1, cores};
  auto* filters = app.add_option(
      "filter", given.filters,
      "Run the problems whose names have any of these; * is any text, and ^ the name's start");
  app.add_option("--threads", given.threads, "Numbers of threads, for accy and for each peer")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->check(CLI::Range(1, cores))
      ->capture_default_str();
  auto* rounds = app.add_option("--rounds", given.effort.rounds,
                                "Most rounds for a problem; 0 only fills the kernel cache")
                     ->check(CLI::Range(0, 1000))
                     ->capture_default_str();
  app.add_option("--seconds", given.effort.seconds, "Time after which 3 rounds are enough")
      ->check(CLI::NonNegativeNumber)
      ->capture_default_str();
  app.add_flag("--quick", given.effort.quick, "3 rounds, without slow peers or accy on one thread");
  app.add_option("--seed", given.seed,
                 "For the random sizes, which run if a filter has their group")
      ->capture_default_str();
  app.add_flag("--list", given.list, "Print the problems' names and run nothing");
  auto* save = app.add_option("--save", given.save, "Append the results to a file of JSON lines");
  app.add_option("--load", given.load, "Report the results in these files, and run nothing")
      ->excludes(filters, save);
  app.add_option("--markdown", given.markdown,
                 "Write the tables to a file, between <!-- bench --> and <!-- /bench --> if there");
  app.add_option("--chart", given.chart, "Write the chart to a file, as SVG");
  app.parse(argc, argv);
  if (given.effort.quick && rounds->count() == 0) given.effort.rounds = 3;
}

int run_benchmark() {
  const Options& given = options();
  if (given.list) {
    for (const Problem& problem : selected_problems()) {
      fmt::print("{}{}\n", full_name(problem), problem.on_request ? " (on request)" : "");
    }
    return 0;
  }
  Results results;
  for (const std::string& file : given.load) load_results(file, results);
  const bool all_right = !given.load.empty() || run_problems(selected_problems(), results);
  if (!results.problems.empty()) {
    fmt::print("\n{}", summary(results));
    if (!given.markdown.empty()) write_report(given.markdown, summary(results) + tables(results));
    if (!given.chart.empty()) write_report(given.chart, chart(results));
  }
  return all_right ? 0 : 1;
}

}  // namespace

std::uint64_t problem_seed() { return options().seed; }

}  // namespace accy::bench

int main(int argc, char** argv) {
  CLI::App app("Times accy on the CPU beside other libraries.", "accy_bench");
  app.footer("ACCY_BENCH_PEERS names a conda prefix whose libraries go before the system's.");
  try {
    if (accy::bench::serve_first_call({argv, argv + argc})) return 0;
    accy::bench::restart_for_peers(argv);
    accy::bench::parse(app, argc, argv);
    return accy::bench::run_benchmark();
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  } catch (const std::exception& error) {
    fmt::print(stderr, "{}\n", error.what());
    return 1;
  }
}
