#include "runtime/tuning/online.hpp"

#include "runtime/tuning/check.hpp"
#include "runtime/tuning/tuner.hpp"
#include "support/loader.hpp"

namespace accy {
namespace {

// The call's own analysis will not do below: it lacks what earlier results have rejected.

bool is_worth_tuning(const Settings& settings, const PlannedCall& call, const Target& target) {
  const Analysis analysis(*call.signature, target.info);
  if (analysis.ranked().size() < 2) return false;
  const double needed_ns = least_online_ns(analysis, settings);
  if (needed_ns <= online_allowance_ns(settings)) return true;
  settings.log.info("not tuning {}: that takes about {}; raise ACCY_TUNE_BUDGET, or use accy tune",
                    *call.signature, duration_text(needed_ns));
  return false;
}

void tune_miss(Context& context, const PlannedCall& call, const Target& target) try {
  const std::unique_lock lock = lock_unless_loading(context.tuning_mutex);
  if (!lock) return;
  // Another thread or process may have tuned this key, or one near it.
  context.results.refresh();
  const Analysis analysis(*call.signature, target.info);
  if (!is_miss(analysis, gather_evidence(context, analysis))) return;
  measure_and_save(context, analysis, target, TuningMode::online, call.policy.scoped_pins);
} catch (const Error& error) {
  if (error.code() == ErrorCode::device_lost) throw;
  context.settings.log.info("not tuning {}: {}", *call.signature, error.what());
}

// Submits a job that plans the call again, and calls work(new plan, target of the job). Its failure
// goes to report(signature, error). False if the queue has no room.
template <class Work, class Report>
bool replan_in_background(Context& context, const PlannedCall& call, Target side, const Work& work,
                          const Report& report) {
  try {
    side.stream = side.backend->side_stream(side.stream);
  } catch (const Error& error) {
    report(*call.signature, error);
    return true;
  }
  return background::submit(
      &context, [&context, side, signature = call.signature, policy = call.policy, work,
                 report](background::Job& job) mutable {
        side.job = &job;
        try {
          PlannedCall again = plan_call(context, *signature, side.info, policy);
          work(again, side);
        } catch (const Error& error) {
          report(*signature, error);
        }
      });
}

bool fell_back(const PlannedCall& call) {
  return call.missing || call.choice.selected_by == SelectedBy::last_resort;
}

}  // namespace

bool needs_tuning(Context& context, PlannedCall& call, const Target& target) {
  const Settings& settings = context.settings;
  // What is measured on fewer units than the device's name says would hold for no other process.
  if (settings.tune == Tune::off || !settings.jit || !target.backend->has_all_units()) return false;
  bool needed = false;
  for_each_call(call, [&](PlannedCall& each) {
    each.is_miss = each.is_miss && is_worth_tuning(settings, each, target);
    needed |= each.is_miss;
  });
  return needed;
}

void tune_misses(Context& context, PlannedCall& call, const Target& target) {
  for_each_call(call, [&](PlannedCall& each) {
    if (!each.is_miss || !is_worth_tuning(context.settings, each, target)) return;
    tune_miss(context, each, target);
    each = plan_call(context, *each.signature, target.info, each.policy);
  });
}

void tune_in_background(Context& context, const PlannedCall& call, const Target& target,
                        std::function<void(Executable)> deliver) {
  const auto tune = [&context, deliver = std::move(deliver)](PlannedCall& again,
                                                             const Target& side) {
    if (needs_tuning(context, again, side)) tune_misses(context, again, side);
    if (needs_tuning(context, again, side)) return;
    check_and_load(context, again, side, Goal::load);
    if (deliver) deliver(Executable(again, side));
  };
  const auto report = [&log = context.settings.log](const Signature& signature,
                                                    const Error& error) {
    const std::string message = formatted("not tuning {}: {}", signature, error.what());
    error.code() == ErrorCode::device_lost ? log.warn("{}", message) : log.info("{}", message);
  };
  replan_in_background(context, call, target, tune, report);
}

bool compile_in_background(Context& context, const PlannedCall& call, const Target& target,
                           std::function<void(Executable)> deliver) {
  const auto compile = [&context, deliver = std::move(deliver)](PlannedCall& again,
                                                                const Target& side) {
    check_and_load(context, again, side, Goal::load);
    if (!any_call(again, fell_back)) deliver(Executable(again, side));
  };
  const auto report = [&log = context.settings.log](const Signature& signature,
                                                    const Error& error) {
    log.warn("{} keeps the kernel that it has: {}", signature, error.what());
  };
  return replan_in_background(context, call, target, compile, report);
}

void wait_for_tuning(Context& context) {
  background::wait(&context);
  if (context.settings.tune != Tune::blocking) return;
  const std::unique_lock lock = lock_unless_loading(context.tuning_mutex);
}

}  // namespace accy
