#include "tools/bench/planning/candidates.hpp"

#include <algorithm>
#include <mutex>
#include <set>

#include "runtime/tuning/check.hpp"
#include "runtime/tuning/probe.hpp"
#include "runtime/tuning/trial.hpp"

namespace accy::bench {
namespace {

// A last resort can take minutes on a large problem, and a launch cannot be interrupted.
constexpr double kLongestRunNs = 100e6;

// In the model's order.
std::vector<const Candidate*> quick_enough(const Analysis& analysis) {
  const double limit_ns = std::max(kLongestRunNs, 3 * analysis.predicted_best().predicted_ns);
  std::vector<const Candidate*> ranked = analysis.ranked();
  std::erase_if(ranked, [&](const Candidate* each) { return each->predicted_ns > limit_ns; });
  return ranked;
}

}  // namespace

Subject seeded_subject(const Signature& call, const Target& target) {
  // Not the tuner's seed, so that tuning is scored on data that it has not seen.
  const auto trial = std::make_shared<const Trial>(call, target, /*seed=*/2);
  const auto verify = [trial, expected = Trial::Images()](const Executable& executable) mutable {
    if (!expected.empty()) return trial->difference(expected, trial->run(executable));
    expected = trial->run(executable);
    return std::string();
  };
  return {verify, std::bind_front(&Trial::time, trial)};
}

CandidateContest::CandidateContest(Context& context, Signature call, const Target& target,
                                   const std::string& chosen, Subject subject)
    : call_(std::move(call)), analysis_(call_, target.info), subject_(std::move(subject)) {
  const auto contender_for = [&](const Candidate& candidate) -> Contender {
    // A pin would pass over the check, and so repeat a fault that it has found.
    if (candidate.needs_check && probe_for(analysis_, candidate)) {
      const PlannedCall pinned = plan_call(context, call_, target.info, {.pinned = candidate.name});
      const CheckOutcome outcome = check_choice(context, pinned, target, Goal::load);
      if (!outcome.may_run) refuse("{}", outcome.reason);
    }
    const Executable& executable =
        executables_.emplace_back(load_checked(context, call_, target, {.pinned = candidate.name}));
    if (const std::string difference = subject_.verify(executable); !difference.empty()) {
      disputed_ = true;
      refuse("{}", difference);
    }
    return {.name = candidate.name,
            .time = [&](int runs) { return runs * subject_.time(executable, runs); },
            .slow = candidate.predicted_ns > 10 * analysis_.predicted_best().predicted_ns};
  };
  accy.time = contender_for(*analysis_.find(chosen)).time;
  add_note(chosen);

  const std::vector<const Candidate*> entrants = quick_enough(analysis_);
  std::string faults;
  for (const Candidate* candidate : entrants) {
    try {
      peers.push_back(contender_for(*candidate));
    } catch (const Error& error) {
      if (error.code() == ErrorCode::device_lost || error.code() == ErrorCode::out_of_memory) {
        fail(error.code(), "{}: {}", candidate->name, error.what());
      }
      faults += formatted("; FAILED: {}: {}", candidate->name, split(error.what(), '\n').front());
    }
  }
  const std::size_t left_out = analysis_.ranked().size() - entrants.size();
  check = formatted("{} agree{}{}", peers.size(),
                    left_out > 0 ? formatted(", {} too slow to run", left_out) : "", faults);
  failed = !faults.empty();
}

void compile_ahead(Context& context, const Signature& call, const DeviceInfo& device,
                   Candidates which) {
  const auto is_unclaimed = [](const Source& source) {
    static std::mutex mutex;
    static std::set<std::string> claimed;
    const std::scoped_lock lock(mutex);
    return claimed.insert(source.text).second;
  };
  const auto compile = [&](const std::string& pin) {
    const PlannedCall planned = plan_call(context, call, device, {.pinned = pin});
    for (const Source* source : sources_of(planned)) {
      if (is_unclaimed(*source)) context.library.binary(*source, device);
    }
  };
  if (which == Candidates::chosen) return compile("");
  const Analysis analysis(call, device);
  for (const Candidate* candidate : quick_enough(analysis)) compile(candidate->name);
}

}  // namespace accy::bench
