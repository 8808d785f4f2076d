#include "runtime/plan/load.hpp"

#include <algorithm>

namespace accy {
namespace {

// Changes the choice of a call whose code cannot be had, if it may be changed.
bool fall_back(Context& context, PlannedCall& call, const Error& failure) {
  if (call.is_pinned()) return false;
  if (call.pin) {
    call.pin.reset();
    choose_again(context, call);
    return true;
  }
  // Any other kernel would give other bits.
  if (call.policy.deterministic) return false;

  Analysis& analysis = *call.analysis;
  Choice choice = call.choice;
  const auto next = std::ranges::find_if(analysis.candidates(), [&](const Candidate& each) {
    return each.unfit.empty() && !each.external && !each.needs_check && each.name != choice.kernel;
  });
  if (next == analysis.candidates().end()) return false;

  if (failure.code() == ErrorCode::missing_kernel) {
    if (!call.missing) call.missing = choice;
    analysis.rule_out(choice.kernel, "its code is not at hand, and cannot be compiled here");
    choose_again(context, call);
    return true;
  }
  context.settings.log.warn("giving up on {} for {}: {}", choice.kernel, *call.signature,
                            failure.what());
  analysis.rule_out(choice.kernel, "it failed to compile or load");
  choice.reasons.push_back(formatted("{} failed to compile or load", choice.kernel));
  replace_choice(context, call, {next->name, SelectedBy::last_resort, std::move(choice.reasons)});
  return true;
}

struct LoadOutcome {
  KernelFailure failure{};  // that no call so far could fall back from
  bool chose_again = false;
};

LoadOutcome load_tree(Context& context, PlannedCall& call, const Target& target, Goal goal) {
  LoadOutcome outcome;
  if (!call.has_code) {
    const std::vector<const Source*> sources = sources_of(call.program);
    outcome.failure = goal == Goal::load ? context.library.load(sources, target, call.kernels)
                                         : context.library.compile(sources, target);
    call.has_code = !outcome.failure;
  }
  for (PlannedCall& inner : call.inner) {
    if (outcome.failure || outcome.chose_again) break;
    outcome = load_tree(context, inner, target, goal);
  }
  if (outcome.failure && fall_back(context, call, *outcome.failure)) return {.chose_again = true};
  return outcome;
}

// Sizes that a bundle did not foresee often do without the model's first choice, and lose little.
void log_stand_in(const Log& log, const PlannedCall& call) {
  if (!call.missing) return;
  const std::string message = formatted("{} runs {}, since the code of {} is not at hand",
                                        *call.signature, call.choice.kernel, call.missing->kernel);
  const bool may_be_slow = call.missing->selected_by != SelectedBy::model ||
                           call.choice.kernel == call.analysis->candidates().back().name;
  may_be_slow ? log.warn("{}", message) : log.info("{}", message);
}

}  // namespace

bool load(Context& context, PlannedCall& call, const Target& target, Goal goal) {
  if (goal == Goal::lower || (goal == Goal::explain && context.settings.jit)) return true;
  const LoadOutcome outcome = load_tree(context, call, target, goal);
  if (outcome.failure) throw Error(*outcome.failure);
  if (goal == Goal::load && !outcome.chose_again) {
    for_each_call(call, [&](const PlannedCall& each) { log_stand_in(context.settings.log, each); });
  }
  return !outcome.chose_again;
}

}  // namespace accy
