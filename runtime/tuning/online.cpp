// The planner's part in tuning: what is known, and when more is measured.
#include <list>

#include "runtime/plan/planner.hpp"
#include "runtime/dispatch/scoped_pins.hpp"
#include "runtime/base/background.hpp"
#include "runtime/tuning/tuner.hpp"
#include "support/loader.hpp"

namespace accy {

Conditions Planner::conditions(const Analysis& analysis) const {
  Conditions now{analysis.device().driver, "", catalog_fingerprint(analysis.candidates())};
  try {
    now.compiler = platform_.compiler(analysis.device().kind).identity();
  } catch (const Error& error) {
    // A bundle may do without one. Then no result is current.
    if (error.code() != ErrorCode::unavailable) throw;
  }
  return now;
}

Evidence Planner::evidence(const Analysis& analysis) {
  const std::vector<double>& weights = analysis.problem_key().weights;
  Evidence evidence{.measured = results_.near(analysis.key(), weights),
                    .rows = tables_.rows(analysis.key(), weights)};
  if (!evidence.measured.empty()) evidence.conditions = conditions(analysis);
  return evidence;
}

std::shared_ptr<const TuningResult> Planner::current_result(const Analysis& analysis) {
  const std::shared_ptr<const TuningResult> result = results_.find(analysis.key());
  return result && result->conditions == conditions(analysis) ? result : nullptr;
}

bool Planner::may_tune(const Target& target, const Policy& policy, Goal goal) const {
  // What is measured on fewer units than the device's name says would hold for no other process.
  return goal == Goal::load && policy.may_tune && settings_.tune != Tune::off && settings_.jit &&
         target.backend->has_all_units();
}

bool Planner::is_worth_tuning(const Analysis& analysis, const Evidence& known) const {
  if (analysis.ranked().size() < 2 || !is_miss(analysis, known)) return false;
  const double needed_ns = least_online_ns(analysis, settings_);
  if (needed_ns <= online_allowance_ns(settings_)) return true;
  settings_.log.info("not tuning {}: that takes about {}; raise ACCY_TUNE_BUDGET, or use accy tune",
                     to_string(analysis.signature()), duration_text(needed_ns));
  return false;
}

TuningResult Planner::tune_and_save(const Analysis& analysis, const Target& target,
                                    Occasion occasion) {
  TuningResult result = measure_candidates(*this, analysis, target, occasion);
  result.conditions = conditions(analysis);
  results_.save(result);
  ++counters_.tuned;
  settings_.log.info("tuned {}: {}", result.problem,
                     result.winner ? result.winner->kernel + " wins" : "no clear winner");
  return result;
}

TuningResult Planner::tune(const Signature& signature, const Target& target) {
  if (!target.backend->has_all_units()) {
    fail(ErrorCode::unavailable, "cannot tune for {}: fewer threads can run here; set ACCY_THREADS",
         target.info.name);
  }
  const std::lock_guard lock(tuning_mutex_);
  return tune_and_save(Analysis(signature, target.info), target, Occasion::on_request);
}

void Planner::tune_miss(const Analysis& analysis, const Target& target, Evidence& known) {
  const std::unique_lock lock = lock_unless_loading(tuning_mutex_);
  if (!lock) return;
  const auto learn = [&] {
    known.measured = results_.near(analysis.key(), analysis.problem_key().weights);
  };
  // Another thread or process may have tuned this key, or one near it.
  results_.refresh();
  learn();
  known.conditions = conditions(analysis);
  if (!is_miss(analysis, known)) return;
  try {
    tune_and_save(analysis, target, Occasion::online);
    learn();
  } catch (const Error& error) {
    if (error.code() == ErrorCode::device_lost) throw;
    settings_.log.info("not tuning {}: {}", to_string(analysis.signature()), error.what());
  }
}

void Planner::tune_in_background(const Signature& signature, const Target& target,
                                 const Policy& policy, std::function<void(Executable)> swap) {
  const auto give_up = [this](const Signature& call, const Error& error) {
    const std::string message = formatted("not tuning {}: {}", to_string(call), error.what());
    error.code() == ErrorCode::device_lost ? settings_.log.warn("{}", message)
                                           : settings_.log.info("{}", message);
  };
  Target side = target;
  try {
    side.stream = target.backend->side_stream(target.stream);
  } catch (const Error& error) {
    return give_up(signature, error);
  }
  background::submit(this, [=, this, kernel = std::string(policy.kernel), swap = std::move(swap),
                            pins = std::vector(active_pins().begin(), active_pins().end())] {
    std::list<ScopedPin> same_pins;
    for (const auto& pin : pins) same_pins.emplace_back(pin.family, pin.kernel);
    Policy same_policy = policy;
    same_policy.kernel = kernel;
    try {
      const Planned planned = plan(signature, side, same_policy, Goal::load);
      if (swap && !planned.missed) swap({signature, planned.program, side, planned.kernels});
    } catch (const Error& error) {
      give_up(signature, error);
    }
  });
}

void Planner::wait_for_tuning() {
  if (settings_.tune == Tune::background) return background::wait(this);
  const std::unique_lock lock = lock_unless_loading(tuning_mutex_);
}

}  // namespace accy
