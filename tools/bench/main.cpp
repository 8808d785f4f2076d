// accy_bench: times accy beside other libraries, on the CPU or a GPU. See problem.hpp.
#include <algorithm>
#include <atomic>
#include <cstdio>
#include <thread>

#include "jit/shared_library.hpp"
#include "support/cores.hpp"
#include "support/text.hpp"
#include "tools/bench/measure.hpp"
#include "tools/bench/options.hpp"
#include "tools/bench/peers/library.hpp"
#include "tools/bench/random.hpp"
#include "tools/bench/results.hpp"

namespace accy::bench {
namespace {

// A group's problems, and those of them that are to run.
struct Selection {
  const Group* group;
  Problems all{};
  Problems chosen{};
};

// The CPU's groups are a module, compiled for this machine and linked to libaccy and to peers. The
// program itself needs none of that, so the GPU kit can take it to another machine.
void load_cpu_groups() {
  const std::filesystem::path module = build_folder() / "lib/libaccy_bench_cpu.so";
  if (!exists(module)) return;
  const auto more =
      SharedLibrary(module).require<decltype(&accy_bench_groups)>("accy_bench_groups");
  groups().insert(groups().begin(), more()->begin(), more()->end());
}

Problems problems_of(const Group& group, const Options& options) {
  if (group.list == nullptr) return random_problems(options);
  Problems problems;
  group.list(problems);
  return problems;
}

// The one of that very name, or else those that have all the words in their kind or name.
Problems matching(const Problems& problems, std::string_view words) {
  const auto named = std::ranges::find(problems, words, &Problem::name);
  if (named != problems.end()) return {*named};
  const auto spaced = [](std::string_view text) { return replaced(lowered(text), ",", ""); };
  const std::string wanted = spaced(words);
  Problems found = problems;
  std::erase_if(found, [&](const Problem& problem) {
    const std::string text = spaced(formatted(" {} {} ", problem.kind, problem.name));
    return std::ranges::any_of(split(wanted, ' '), [&](std::string_view word) {
      return !word.empty() && text.find(formatted(" {} ", word)) == std::string::npos;
    });
  });
  return found;
}

std::vector<Selection> selections_of(const Options& options) {
  std::vector<std::string> filters = options.filters;
  for (const Group& group : groups()) {
    if (options.filters.empty() && !group.on_request) filters.emplace_back(group.name);
  }
  if (filters.empty()) refuse("name a group; the CPU's are built with -DACCY_BUILD_BENCH=ON");

  std::vector<Selection> selections;
  for (const std::string_view filter : filters) {
    const std::string_view name = filter.substr(0, filter.find(' '));
    const auto group = std::ranges::find(groups(), name, &Group::name);
    if (group == groups().end()) refuse("no group is called {}; see --list", in_quotes(name));
    if (selections.empty() || selections.back().group != &*group) {
      selections.push_back({&*group, problems_of(*group, options)});
    }
    const Problems found = matching(selections.back().all, trimmed(filter.substr(name.size())));
    if (found.empty()) refuse("no problem matches {}; see --list {}", in_quotes(filter), name);
    std::ranges::copy(found, std::back_inserter(selections.back().chosen));
  }
  return selections;
}

// A problem that fails leaves the others to run, unless it has taken the device with it.
std::unique_ptr<Contest> attempt(const Problem& problem, const Setting& setting,
                                 std::optional<int> rounds) try {
  std::unique_ptr<Contest> contest = problem.set_up(setting);
  if (rounds) contest->effort.fewest_rounds = contest->effort.most_rounds = *rounds;
  measure(*contest, setting.threads);
  return contest;
} catch (const std::exception& error) {
  const auto* ours = dynamic_cast<const Error*>(&error);
  if (ours != nullptr && ours->code() == ErrorCode::device_lost) throw;
  auto contest = std::make_unique<Contest>();
  contest->failed = ours == nullptr || ours->code() != ErrorCode::out_of_memory;
  contest->check = formatted("{}: {}", contest->failed ? "FAILED" : "skipped", error.what());
  return contest;
}

// Returns whether none failed.
bool run_group(const Selection& selection, const Options& options) {
  const Group& group = *selection.group;
  Results results(options.csv, group.name, selection.all);
  bool passed = true;
  for (const Problem& problem : selection.chosen) {
    for (const int threads : group.threaded ? options.threads : std::vector{1}) {
      const auto contest = attempt(problem, {threads, options.csv}, options.rounds);
      results.add(problem, threads, *contest);
      passed &= !contest->failed;
    }
  }
  results.print_means();
  if (group.list == nullptr) results.print_worst(options.worst);
  print_line(group.footer != nullptr ? group.footer() : "");
  return passed;
}

// In order, since the first problems will be the first to run.
void compile_on_every_core(const std::vector<Selection>& selections) {
  Problems problems;
  for (const Selection& each : selections) std::ranges::copy(each.chosen, back_inserter(problems));
  std::atomic<std::size_t> next = 0;
  const auto work = [&] {
    for (std::size_t i = next++; i < problems.size(); i = next++) {
      try {
        if (problems[i].compile) problems[i].compile();
      } catch (const Error& error) {
        std::fprintf(stderr, "%s: %s\n", problems[i].name.c_str(), error.what());
      }
    }
  };
  std::vector<std::jthread> threads(default_thread_count());
  for (std::jthread& thread : threads) thread = std::jthread(work);
}

bool run_program(const Options& options) {
  if (options.list && options.filters.empty()) {
    for (const Group& group : groups()) {
      print_line(formatted("{:12} {}{}", group.name, group.about,
                           group.on_request ? " (on request)" : ""));
    }
    return true;
  }
  const std::vector<Selection> selections = selections_of(options);
  if (options.compile) compile_on_every_core(selections);
  bool passed = true;
  for (const Selection& each : selections) {
    if (options.list) {
      for (const Problem& problem : each.chosen)
        print_line(each.group->name + (' ' + problem.name));
    } else if (!options.compile) {
      passed &= run_group(each, options);
    }
  }
  return passed;
}

}  // namespace
}  // namespace accy::bench

int main(int argc, char** argv) try {
  using namespace accy::bench;
  restart_for_peers(argv);
  const Options options = parse_options(argc, argv, accy::default_thread_count());
  load_cpu_groups();
  groups().push_back(kRandomGroup);
  return run_program(options) ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "accy_bench: %s\n", error.what());
  return 3;
}
