#include "tools/bench/random.hpp"

#include <algorithm>

#include "support/text.hpp"

namespace accy::bench {
namespace {

// The problems are many, so each gets little time.
constexpr Effort kBrief{.sample_ns = 5e5, .most_rounds = 5, .seconds = 0.03};

Problem drawn(const Group& group, Generator& random, int number) {
  Problem problem = group.draw(random, number);
  problem.kind = group.name;
  problem.name = formatted("{} {}", group.name, problem.name);
  problem.set_up = [set_up = problem.set_up](const Setting& setting) {
    std::unique_ptr<Contest> contest = set_up(setting);
    if (contest->effort.sample_ns == Effort{}.sample_ns) contest->effort = kBrief;
    return contest;
  };
  return problem;
}

}  // namespace

Problems random_problems(const Options& options) {
  Problems problems;
  for (const Group& group : groups()) {
    const bool named = std::ranges::any_of(options.filters, [&](const std::string& filter) {
      return filter.starts_with(formatted("{} {}", kRandomGroup.name, group.name));
    });
    if (group.draw == nullptr || (group.on_request && !named)) continue;
    Generator random(options.seed);
    for (int i = 0; i < options.draws; ++i) problems.push_back(drawn(group, random, i));
  }
  return problems;
}

}  // namespace accy::bench
