// One group's results, as they come: a Markdown table on standard output, and rows of a CSV file.
// Both are up to date after each problem, so a run that is cut short loses only the one under way.
//
// The file has a row for each contender, and report.py makes the docs' tables from it.
//
//   group, problem, threads   the key: a new result takes the place of the rows that have its own
//   kind, machine             as the problem and the processor or GPU give them
//   contender, version
//   role                      accy, peer, or apart
//   median, unit              of one call; empty if the problem failed or was skipped
//   speed_up, low, high       a peer's time over accy's: the rounds' median and quartiles
//   rate, rate_unit           of the contender
//   note                      on accy's row: a failure, a missing peer, or a GPU's kernel
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "tools/bench/problem.hpp"

namespace accy::bench {

class Results {
 public:
  // `csv` may be empty, and need not exist. Refuses a file of something else. The group's old rows
  // are dropped unless their problem is among `all`.
  Results(std::filesystem::path csv, std::string group, const Problems& all);

  void add(const Problem& problem, int threads, const Contest& contest);
  // The geometric mean of the speed-ups, for each kind of problem.
  void print_means() const;
  // That many problems of each kind, beside their fastest peers.
  void print_worst(int count) const;

 private:
  struct SpeedUp {
    double ratio;
    std::string problem;
    std::string peer;
  };

  void save(const std::string& key, const std::vector<std::string>& rows);

  std::filesystem::path csv_;
  std::string group_;
  std::vector<std::string> lines_;
  std::map<std::pair<std::string, int>, std::vector<SpeedUp>> speed_ups_;  // by kind and threads
};

// At once, even into a pipe.
void print_line(const std::string& text);

}  // namespace accy::bench
