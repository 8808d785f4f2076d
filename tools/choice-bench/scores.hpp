// Speeds as fractions of the best candidate's, and their summary.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace accy::choice_bench {

// Stands in `by_kernel` for what runs where a fixed kernel does not fit.
inline constexpr std::string_view kLastResort = "(last-resort)";

struct Score {
  std::string group;
  std::map<std::string, double> by_method{};
  std::map<std::string, double> by_kernel{};
};

// One line each, to be saved and summed later.
std::string serialize(const Score& score);
std::vector<Score> parse_scores(std::string_view text);

// For each method, and for the best one kernel of each group: geometric means, and the worst.
std::string summary(std::vector<Score> scores);

}  // namespace accy::choice_bench
