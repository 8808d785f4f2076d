// What was measured, what follows from it, and the file that keeps it.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "tools/bench/problem.hpp"

namespace accy::bench {

// The nanoseconds of one call, in each round.
using Rounds = std::vector<double>;

struct PeerResult {
  std::string name;
  Target target;
  Rounds rounds;  // a slow peer may have just one
};

struct Result {
  std::string group;
  std::string name;
  int threads = 0;
  double work = 0;
  std::string rate{};
  Rounds accy{};
  std::vector<PeerResult> peers{};
};

struct Results {
  // The machine, and each library's version, which is empty if it was missing.
  std::map<std::string, std::string> about;
  std::vector<Result> problems;
};

// The fastest peer's time over accy's: the median of the rounds, and their range.
struct SpeedUp {
  const PeerResult* peer;
  double median;
  double least;
  double most;
};

// One for each target among the peers, in their order, and one for each peer that has none.
std::vector<SpeedUp> speed_ups(const Result& result);

// How all problems with one target did, on one number of threads.
struct Verdict {
  Target target;
  int threads;
  std::vector<double> speed_ups{};
  double worst = 0;
  std::string worst_problem{};

  double mean() const;
  bool met() const { return mean() >= target.mean && worst >= target.floor; }
};

std::vector<Verdict> verdicts(const Results& results);

double median(Rounds values);

// The file has one JSON object on each line. Of two results for the same problem and number of
// threads, the later counts.
void append_result(const std::filesystem::path& file, const Result& result,
                   const std::map<std::string, std::string>& about);
void load_results(const std::filesystem::path& file, Results& into);
void add_result(Results& results, Result result);

}  // namespace accy::bench
