#include "runtime/tuning/tuner.hpp"

#include <algorithm>
#include <list>
#include <mutex>
#include <set>

#include "runtime/plan/lower.hpp"
#include "runtime/tuning/check.hpp"
#include "runtime/tuning/fault_note.hpp"
#include "runtime/tuning/timing.hpp"
#include "runtime/tuning/trial.hpp"
#include "support/loader.hpp"
#include "support/process.hpp"

namespace accy {
namespace {

constexpr std::size_t kMostContenders = 8;
// No model is so wrong that a candidate predicted this much slower would win.
constexpr double kHopelessFactor = 20;
constexpr std::uint64_t kTuningSeed = 1;
// In the background, timings compete with the application, so a winner must win twice.
constexpr int kMostPasses = 3;
constexpr std::chrono::milliseconds kBetweenPasses{100};
// A launch cannot be interrupted, so there the last resort may take only this part of the budget.
constexpr double kBackgroundLaunchShare = 0.05;
// A contender's compile takes longer than this, so a smaller allowance would save nothing.
constexpr double kLeastOnlineSeconds = 0.1;

// One to verify, and then a race. In the background, a winner needs two races.
int least_runs(const Settings& settings) {
  return 1 + (settings.tune == Tune::background ? 2 : 1) * (1 + kEnoughRounds);
}

// The one that runs untuned, and then its rivals in the model's order.
std::vector<const Candidate*> by_priority(const Analysis& analysis, const Settings& settings) {
  std::vector<const Candidate*> contenders = pick_contenders(analysis, settings.tune_budget);
  const auto untuned = std::ranges::find(contenders, &analysis.predicted_best());
  std::rotate(contenders.begin(), untuned, untuned + 1);
  return contenders;
}

// Who runs, and for how long.
struct Schedule {
  std::vector<const Candidate*> contenders;
  // The last resort can take minutes. Then the kernel that would run untuned sets the standard,
  // and the last resort is asked only to settle a dispute.
  bool asks_last_resort = false;
  double race_seconds = 0;
};

Schedule make_schedule(const Analysis& analysis, const Settings& settings, const Target& target,
                       TuningMode mode) {
  const double budget = settings.tune_budget;
  const double last_resort_ns = analysis.candidates().back().predicted_ns;
  const double longest_ns = budget * 1e9 * (target.job != nullptr ? kBackgroundLaunchShare : 1);
  Schedule schedule{pick_contenders(analysis, budget), last_resort_ns <= longest_ns, budget};
  if (mode == TuningMode::offline) return schedule;

  double left_ns = online_allowance_ns(settings);
  double verifying_ns = 0;
  int entered = 0;
  for (const Candidate* candidate : by_priority(analysis, settings)) {
    const double cost_ns = least_runs(settings) * candidate->predicted_ns;
    if (++entered > 2 && cost_ns > left_ns) {
      std::erase(schedule.contenders, candidate);
      continue;
    }
    left_ns -= cost_ns;
    verifying_ns += candidate->predicted_ns;
  }
  schedule.asks_last_resort &= last_resort_ns <= left_ns;
  if (schedule.asks_last_resort) verifying_ns += last_resort_ns;
  schedule.race_seconds = std::max(budget - verifying_ns / 1e9, 0.0);
  return schedule;
}

std::string_view algorithm_of(const Candidate& candidate) {
  return std::string_view(candidate.name).substr(0, candidate.name.find('_'));
}

class Contest {
 public:
  Contest(Context& context, const Signature& signature, const Target& target, const TuningKey& key,
          TuningMode mode, const std::vector<FamilyPin>& pins)
      : context_(context),
        analysis_(signature, target.info),
        target_(target),
        pins_(pins),
        schedule_(make_schedule(analysis_, context.settings, target, mode)),
        trial_(signature, target, kTuningSeed, most_scratch_bytes()) {
    result_.key = key;
    result_.device = target.info.name;
    result_.problem = to_string(signature);
  }

  TuningResult run() {
    if (!in_background()) compile_in_parallel();
    if (schedule_.asks_last_resort) ask_last_resort();

    std::list<std::pair<std::string, Executable>> verified;
    for (const Candidate* candidate : schedule_.contenders) {
      if (in_background()) target_.job->yield();
      std::optional<Executable> executable = verify(*candidate);
      if (overruled_) {
        for (const auto& [kernel, unused] : verified) reject(kernel, *overruled_);
        verified.clear();
        overruled_.reset();
      }
      if (executable) verified.emplace_back(candidate->name, std::move(*executable));
    }

    std::vector<Runner> runners;
    for (const auto& entry : verified) {
      runners.push_back({entry.first, [this, &entry](int repeats) {
                           return trial_.time(entry.second, repeats);
                         }});
    }
    if (in_background()) {
      race_until_passes_agree(runners, schedule_.race_seconds);
    } else {
      result_.timings = race(runners, schedule_.race_seconds, Losers::drop);
      result_.winner = clear_winner(result_.timings);
    }
    return result_;
  }

 private:
  void race_until_passes_agree(const std::vector<Runner>& runners, double budget) {
    std::set<std::string> verdicts;
    for (int pass = 0; pass < kMostPasses; ++pass) {
      if (pass > 0) target_.job->pause(kBetweenPasses);
      const std::vector<Timing> timings =
          race(runners, budget / kMostPasses, Losers::drop, target_.job);
      result_.timings.resize(timings.size());
      for (std::size_t i = 0; i < timings.size(); ++i) {
        result_.timings[i].kernel = timings[i].kernel;
        std::ranges::copy(timings[i].samples_ns, std::back_inserter(result_.timings[i].samples_ns));
      }
      const std::optional<Record> winner = clear_winner(timings);
      if (!verdicts.insert(winner ? winner->kernel : "").second) {
        result_.winner = winner;
        return;
      }
    }
  }

  const Candidate& last_resort() const { return analysis_.candidates().back(); }

  bool in_background() const { return target_.job != nullptr; }
  Policy pinning(const Candidate& candidate) const {
    return {.pinned = candidate.name, .scoped_pins = pins_};
  }

  Executable load_kernel(const Candidate& candidate) {
    return load_checked(context_, analysis_.signature(), target_, pinning(candidate));
  }

  // Of those that may run, with their inner calls.
  Index most_scratch_bytes() const {
    const auto bytes = [&](const Candidate& candidate) {
      return scratch_bytes(
          plan_checked(context_, analysis_.signature(), target_, pinning(candidate), Goal::lower));
    };
    Index most = bytes(last_resort());
    for (const Candidate* contender : schedule_.contenders)
      most = std::max(most, bytes(*contender));
    return most;
  }

  // A failure shows again when that contender is loaded.
  void compile_in_parallel() {
    std::vector<const Candidate*> candidates = schedule_.contenders;
    if (schedule_.asks_last_resort) candidates.push_back(&last_resort());
    std::list<Program> programs;
    std::vector<const Source*> sources;
    for (const Candidate* candidate : candidates) {
      std::ranges::copy(sources_of(programs.emplace_back(lower(analysis_, *candidate))),
                        std::back_inserter(sources));
    }
    context_.library.compile(sources, target_);
  }

  void ask_last_resort() {
    Trial::Images truth = trial_.run(load_kernel(last_resort()));
    if (!expected_.empty()) {
      if (std::string fault = trial_.difference(truth, expected_); !fault.empty()) {
        overruled_ = std::move(fault);
      }
    }
    expected_ = std::move(truth);
    expected_is_final_ = true;
  }

  void reject(const std::string& kernel, const std::string& fault) {
    context_.settings.log.warn("rejected {} for {}: {}", kernel, result_.problem, fault);
    result_.rejected.emplace(kernel, fault);
  }

  std::optional<Executable> verify(const Candidate& candidate) {
    const FaultNote note(context_.store,
                         formatted("{:016x}.{}", result_.key.fingerprint(), candidate.name));
    const bool can_fault = target_.info.is_cuda();
    if (can_fault && note.left_by_a_fault()) {
      reject(candidate.name, "its first launch never returned");
      return std::nullopt;
    }
    std::optional<Executable> executable;
    Trial::Images actual;
    try {
      executable.emplace(load_kernel(candidate));
      const auto launch = [&] { return trial_.run(*executable); };
      actual = can_fault ? note.held_during(launch) : launch();
    } catch (const Error& error) {
      if (error.code() == ErrorCode::device_lost) throw;
      // These say nothing against the candidate. Old drivers load nothing during any capture.
      if (error.code() == ErrorCode::out_of_memory || error.code() == ErrorCode::unavailable ||
          error.code() == ErrorCode::missing_kernel ||
          (error.code() == ErrorCode::unsupported && !executable && in_background())) {
        throw;
      }
      // Nor does a stream that has gone, for which this throws.
      target_.backend->synchronize(target_.stream);
      reject(candidate.name, std::string(split(error.what(), '\n').front()));
      return std::nullopt;
    }

    if (expected_.empty()) {
      expected_ = std::move(actual);
      return executable;
    }
    if (!expected_is_final_ && !trial_.difference(expected_, actual).empty()) ask_last_resort();
    const std::string fault = trial_.difference(expected_, actual);
    if (fault.empty()) return executable;
    reject(candidate.name, fault);
    return std::nullopt;
  }

  Context& context_;
  Analysis analysis_;
  const Target& target_;
  const std::vector<FamilyPin>& pins_;
  Schedule schedule_;
  Trial trial_;
  Trial::Images expected_;
  bool expected_is_final_ = false;
  std::optional<std::string> overruled_;  // what was wrong with all that had passed so far
  TuningResult result_;
};

}  // namespace

std::vector<const Candidate*> pick_contenders(const Analysis& analysis, double budget_seconds) {
  std::vector<const Candidate*> ranked = analysis.ranked();
  const Candidate* untuned = &analysis.predicted_best();
  const double hopeless_ns = kHopelessFactor * untuned->predicted_ns;
  while (ranked.back()->predicted_ns > hopeless_ns &&
         (ranked.size() > 2 || ranked.back()->predicted_ns > budget_seconds * 1e9)) {
    ranked.pop_back();
  }

  std::set<const Candidate*> picked{untuned};
  std::set<std::string_view> algorithms;
  for (const Candidate* candidate : ranked) {
    if (picked.size() < kMostContenders && algorithms.insert(algorithm_of(*candidate)).second) {
      picked.insert(candidate);
    }
  }
  for (const Candidate* candidate : ranked) {
    if (picked.size() < kMostContenders) picked.insert(candidate);
  }
  std::erase_if(ranked, [&](const Candidate* candidate) { return !picked.contains(candidate); });
  return ranked;
}

double least_online_ns(const Analysis& analysis, const Settings& settings) {
  const std::vector<const Candidate*> contenders = by_priority(analysis, settings);
  const double rival_ns = contenders.size() > 1 ? contenders[1]->predicted_ns : 0;
  return least_runs(settings) * (contenders[0]->predicted_ns + rival_ns);
}

double online_allowance_ns(const Settings& settings) {
  return std::max(settings.tune_budget, kLeastOnlineSeconds) * 1e9;
}

TuningResult measure_and_save(Context& context, const Analysis& analysis, const Target& target,
                              TuningMode mode, const std::vector<FamilyPin>& pins) try {
  // Across runtimes too: they would spoil each other's timings, and take each other's notes of a
  // launch in progress for faults.
  constinit static ForkSafeMutex measuring;
  std::unique_lock lock(measuring, std::defer_lock);
  if (target.job != nullptr) {
    while (!lock.try_lock()) target.job->pause(kBetweenPasses);
  } else {
    lock = lock_unless_loading(measuring);
    if (!lock) fail(ErrorCode::unavailable, "a static constructor cannot wait for another tuning");
  }
  const Signature signature = private_signature(analysis);
  TuningResult result = Contest(context, signature, target, analysis.key(), mode, pins).run();
  lock.unlock();
  result.conditions = current_conditions(context, analysis);
  context.results.save(result);
  ++context.counters.tuned;
  context.settings.log.info("tuned {}: {}", result.problem,
                            result.winner ? result.winner->kernel + " wins" : "no clear winner");
  return result;
} catch (const std::bad_alloc&) {
  fail(ErrorCode::out_of_memory, "no memory for the tuner's private buffers");
}

TuningResult tune_offline(Context& context, const Signature& signature, const Target& target) {
  if (!target.backend->has_all_units()) {
    fail(ErrorCode::unavailable, "cannot tune for {}: fewer threads can run here; set ACCY_THREADS",
         target.info.name);
  }
  const std::lock_guard lock(context.tuning_mutex);
  return measure_and_save(context, Analysis(signature, target.info), target, TuningMode::offline);
}

}  // namespace accy
