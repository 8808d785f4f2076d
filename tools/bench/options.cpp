#include "tools/bench/options.hpp"

#include <CLI/CLI.hpp>
#include <cstdlib>

namespace accy::bench {

Options parse_options(int argc, char** argv, int cores) {
  Options options;
  options.threads = cores == 1 ? std::vector{1} : std::vector{1, cores};
  CLI::App app("Times accy beside other libraries.", "accy_bench");
  app.add_option("filter", options.filters,
                 "A group, then any words that its problems must have, as in 'sort f32 1e7'. "
                 "Without one, all groups run but those on request");
  app.add_flag("--list", options.list, "Name the groups, or the problems that the filters choose");
  app.add_option("--csv", options.csv, "Put the results in this file, in place of their old rows");
  app.add_option("--threads", options.threads, "Numbers of threads, for accy and for each peer")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->check(CLI::Range(1, cores))
      ->capture_default_str();
  app.add_option("--rounds", options.rounds, "This many rounds, however long they take")
      ->check(CLI::Range(1, 10000));
  app.add_option("--draws", options.draws, "How many problems `random` draws from each group")
      ->check(CLI::Range(1, 100000))
      ->capture_default_str();
  app.add_option("--seed", options.seed, "For those")->capture_default_str();
  app.add_option("--worst", options.worst, "How many of each group's it lists at the end")
      ->check(CLI::Range(0, 100000))
      ->capture_default_str();
  app.add_flag("--compile", options.compile,
               "Only compile the kernels of the gpu groups and of choice, on every core");
  app.footer(
      "ACCY_BENCH_PEERS lists conda prefixes or virtual environments, separated by colons, whose\n"
      "libraries and Python packages go before the system's.\n"
      "The status is 1 if a problem failed, and 3 if the program could not go on.");
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    std::exit(app.exit(error) == 0 ? 0 : 2);
  }
  return options;
}

}  // namespace accy::bench
