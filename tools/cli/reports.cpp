#include "tools/cli/reports.hpp"

#include <algorithm>
#include <cmath>

namespace accy::cli {

const Timing& BenchReport::chosen() const {
  return *std::ranges::find(timings, explanation.choice.kernel, &Timing::kernel);
}

double BenchReport::predicted_ns(const Timing& timing) const {
  const auto& candidates = explanation.candidates;
  const auto found = std::ranges::find(candidates, timing.kernel, &Explanation::Entry::name);
  return found != candidates.end() ? found->predicted_ns : 0;
}

double TuneReport::speed_up() const {
  double sum = 0;
  int count = 0;
  for (const TunedProblem& problem : problems) {
    if (const std::optional<double> ratio = problem.speed_up()) {
      sum += std::log(*ratio);
      ++count;
    }
  }
  return std::exp(sum / std::max(count, 1));
}

std::string_view SelftestReport::Result::outcome() const {
  if (!failure.empty()) return "failed";
  return passed > 0 ? "passed" : "skipped";
}

std::size_t SelftestReport::count(std::string_view outcome) const {
  return std::ranges::count(results, outcome, &Result::outcome);
}

std::optional<std::string_view> family_named_by(std::uint64_t fingerprint) {
  for (const Family* family : builtin_families()) {
    if (text_fingerprint(family->info().name) == fingerprint) return family->info().name;
  }
  return std::nullopt;
}

}  // namespace accy::cli
