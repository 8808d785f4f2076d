#include "tools/choice-bench/scores.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "support/text.hpp"
#include "tools/choice-bench/problems.hpp"

namespace accy::choice_bench {
namespace {

constexpr std::string_view kMethods[] = {"model", "nearest", "tuned", "noise-floor", "one-kernel"};
constexpr double kPoorSpeed = 0.6;

double geometric_mean(const std::vector<double>& values) {
  double sum = 0;
  for (const double value : values) sum += std::log(value);
  return std::exp(sum / static_cast<double>(values.size()));
}

double speed_with(const Score& score, const std::string& kernel) {
  const auto found = score.by_kernel.find(kernel);
  return found != score.by_kernel.end() ? found->second
                                        : score.by_kernel.at(std::string(kLastResort));
}

// With hindsight, which favours it.
std::string best_fixed_kernel(const std::vector<Score>& scores, std::string_view group) {
  std::set<std::string> kernels;
  for (const Score& score : scores) {
    if (score.group != group) continue;
    for (const auto& [kernel, speed] : score.by_kernel) kernels.insert(kernel);
  }
  std::pair<double, std::string> best;
  for (const std::string& kernel : kernels) {
    std::vector<double> speeds;
    for (const Score& score : scores) {
      if (score.group == group) speeds.push_back(speed_with(score, kernel));
    }
    best = std::max(best, {geometric_mean(speeds), kernel});
  }
  return best.second;
}

// Of all groups if `group` is empty.
std::vector<double> speeds_of(const std::vector<Score>& scores, std::string_view method,
                              std::string_view group) {
  std::vector<double> speeds;
  for (const Score& score : scores) {
    const auto found = score.by_method.find(std::string(method));
    if (found != score.by_method.end() && (group.empty() || score.group == group)) {
      speeds.push_back(found->second);
    }
  }
  return speeds;
}

std::string percent(double fraction) { return formatted("{:.1f}%", 100 * fraction); }

}  // namespace

std::string serialize(const Score& score) {
  std::string line = score.group;
  for (const auto& [method, speed] : score.by_method) line += formatted(" {}={}", method, speed);
  for (const auto& [kernel, speed] : score.by_kernel) line += formatted(" {}={}", kernel, speed);
  return line + '\n';
}

std::vector<Score> parse_scores(std::string_view text) {
  std::vector<Score> scores;
  for (const std::string_view line : split(text, '\n')) {
    if (trimmed(line).empty()) continue;
    const std::vector<std::string_view> words = split(trimmed(line), ' ');
    Score& score = scores.emplace_back(Score{std::string(words[0])});
    for (const std::string_view word : std::span(words).subspan(1)) {
      const std::vector<std::string_view> parts = split(word, '=');
      if (parts.size() != 2) refuse("{} is not a saved score", in_quotes(line));
      auto& speeds =
          std::ranges::count(kMethods, parts[0]) != 0 ? score.by_method : score.by_kernel;
      speeds[std::string(parts[0])] = std::stod(std::string(parts[1]));
    }
  }
  return scores;
}

std::string summary(std::vector<Score> scores) {
  std::vector<std::string> fixed;
  for (const std::string_view group : kGroups) {
    const std::string kernel = best_fixed_kernel(scores, group);
    if (!kernel.empty()) fixed.push_back(kernel);
    for (Score& score : scores) {
      if (score.group == group) score.by_method["one-kernel"] = speed_with(score, kernel);
    }
  }

  std::string text = formatted("{:<12}{:>9}{:>8}", "method", "problems", "all");
  for (const std::string_view group : kGroups) text += formatted("{:>8}", group);
  text += formatted("{:>8}{:>11}\n", "worst", "below 60%");
  for (const std::string_view method : kMethods) {
    const std::vector<double> all = speeds_of(scores, method, "");
    if (all.empty()) continue;
    text += formatted("{:<12}{:>9}{:>8}", method, all.size(), percent(geometric_mean(all)));
    for (const std::string_view group : kGroups) {
      const std::vector<double> speeds = speeds_of(scores, method, group);
      text += formatted("{:>8}", speeds.empty() ? "" : percent(geometric_mean(speeds)));
    }
    text += formatted("{:>8}{:>11}\n", percent(std::ranges::min(all)),
                      std::ranges::count_if(all, [](double speed) { return speed < kPoorSpeed; }));
  }
  return text + formatted("one-kernel is {}\n", joined(fixed));
}

}  // namespace accy::choice_bench
