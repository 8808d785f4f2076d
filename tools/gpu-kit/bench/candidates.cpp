#include "tools/gpu-kit/bench/candidates.hpp"

#include <algorithm>
#include <atomic>
#include <list>
#include <thread>

#include "runtime/tuning/check.hpp"
#include "runtime/tuning/probe.hpp"
#include "runtime/tuning/times.hpp"
#include "runtime/tuning/trial.hpp"
#include "tools/cli/table_file.hpp"
#include "tools/gpu-kit/common.hpp"

namespace accy::gpu_kit {
namespace {

constexpr double kRaceSeconds = 0.15;
// A last resort can take minutes on a large problem, and a launch cannot be interrupted.
constexpr double kLongestRunNs = 100e6;

// In the model's order.
std::vector<const Candidate*> quick_enough(const Analysis& analysis) {
  const double limit_ns = std::max(kLongestRunNs, 3 * analysis.predicted_best().predicted_ns);
  std::vector<const Candidate*> ranked = analysis.ranked();
  std::erase_if(ranked, [&](const Candidate* each) { return each->predicted_ns > limit_ns; });
  return ranked;
}

Timing fastest_of(const std::vector<Timing>& timings) {
  return timings.empty() ? Timing{} : std::ranges::min(timings, {}, &Timing::median_ns);
}

}  // namespace

void CompileQueue::add(const Signature& call, std::string_view kernel) {
  const PlannedCall planned =
      plan_checked(context_, call, target_, {.pinned = std::string(kernel)}, Goal::lower);
  for (const Source* source : sources_of(planned)) {
    if (seen_.insert(source->text).second) sources_.push_back(*source);
  }
}

void CompileQueue::add_candidates(const Signature& call) {
  const Analysis analysis(call, target_.info);
  for (const Candidate* candidate : quick_enough(analysis)) add(call, candidate->name);
}

void CompileQueue::compile() {
  std::atomic<std::size_t> next = 0;
  const auto work = [&] {
    for (std::size_t i = next++; i < sources_.size(); i = next++) {
      try {
        context_.library.binary(sources_[i], target_.info);
      } catch (const Error&) {
        continue;
      }
    }
  };
  std::vector<std::jthread> threads(context_.backend(cpu())->info().units);
  for (std::jthread& thread : threads) thread = std::jthread(work);
}

Standings CandidateTimer::time(const Signature& call, const Subject& subject) {
  const Analysis analysis(call, target_.info);
  std::vector<const Candidate*> entrants = quick_enough(analysis);
  const Choice usual = plan_checked(context_, call, target_, {}, Goal::load).choice;
  const auto by_default = std::ranges::find(entrants, usual.kernel, &Candidate::name);
  if (by_default != entrants.end()) std::rotate(entrants.begin(), by_default, by_default + 1);
  Standings standings{.too_slow = static_cast<int>(analysis.ranked().size() - entrants.size())};
  std::list<Executable> executables;
  std::vector<Runner> runners;
  bool disputed = false;
  for (const Candidate* candidate : entrants) {
    std::string fault;
    try {
      // A pin would pass over the check, and so repeat a fault that it has found.
      if (candidate->needs_check && probe_for(analysis, *candidate)) {
        const PlannedCall pinned =
            plan_call(context_, call, target_.info, {.pinned = candidate->name});
        const CheckOutcome check = check_choice(context_, pinned, target_, Goal::load);
        if (!check.may_run) refuse("{}", check.reason);
      }
      fault = subject.verify(executables.emplace_back(
          load_checked(context_, call, target_, {.pinned = candidate->name})));
      disputed |= !fault.empty();
    } catch (const Error& error) {
      if (error.code() == ErrorCode::device_lost || error.code() == ErrorCode::out_of_memory) {
        fail(error.code(), "{}: {}", candidate->name, error.what());
      }
      fault = split(error.what(), '\n').front();
    }
    if (fault.empty()) {
      runners.push_back(
          {candidate->name, std::bind_front(subject.time, std::cref(executables.back()))});
    } else {
      standings.faults.push_back(formatted("{}: {}", candidate->name, fault));
    }
  }
  if (runners.empty()) refuse("{}", joined(standings.faults, "; "));

  std::vector<Timing> timings =
      race(runners, is_simulated(target_.info) ? 0 : kRaceSeconds, Losers::keep);
  // In a dispute, the standard itself may be the wrong one.
  record(analysis, timings, /*has_winner=*/!disputed);
  const Candidate& first = *analysis.find(timings.front().kernel);
  standings.timed = static_cast<int>(timings.size());
  standings.predicted_ns = first.predicted_ns;
  standings.by_default = timings.front();
  standings.fastest = fastest_of(timings);
  std::erase_if(timings,
                [&](const Timing& each) { return analysis.find(each.kernel)->needs_check; });
  if (first.needs_check) standings.fastest_plain = fastest_of(timings);
  return standings;
}

Standings CandidateTimer::time_on_seeded_data(const Signature& call) {
  const Trial trial(call, target_, /*seed=*/1);
  Trial::Images expected;
  const auto verify = [&](const Executable& executable) {
    if (!expected.empty()) return trial.difference(expected, trial.run(executable));
    expected = trial.run(executable);
    return std::string();
  };
  return time(call, {verify, std::bind_front(&Trial::time, &trial)});
}

// The winners go to no cache, where they would change the default of the next problem.
void CandidateTimer::record(const Analysis& analysis, const std::vector<Timing>& timings,
                            bool has_winner) const {
  append_times(folder_ / "times.csv", analysis.signature(), target_.info, timings);
  if (const std::optional<Record> winner = clear_winner(timings); winner && has_winner) {
    cli::TableFile table(folder_ / "table.aqt");
    table.stage({{analysis.key(), *winner}});
    table.publish();
  }
}

}  // namespace accy::gpu_kit
