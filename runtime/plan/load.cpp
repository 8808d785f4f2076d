#include "runtime/plan/load.hpp"

#include <algorithm>

namespace accy {
namespace {

// After a kernel has failed to compile or load.
bool take_next_candidate(Context& context, PlannedCall& call) {
  // Any other kernel would give other bits.
  if (call.is_bound()) return false;
  Analysis& analysis = *call.analysis;
  Choice choice = call.choice;
  const auto next = std::ranges::find_if(analysis.candidates(), [&](const Candidate& each) {
    return each.unfit.empty() && !each.external && !each.needs_check && each.name != choice.kernel;
  });
  if (next == analysis.candidates().end()) return false;
  analysis.rule_out(choice.kernel, "it failed to compile or load");
  choice.reasons.push_back(formatted("{} failed to compile or load", choice.kernel));
  replace_choice(context, call, {next->name, SelectedBy::last_resort, std::move(choice.reasons)});
  return true;
}

// Changes the choice of a call whose code cannot be had, if it may be changed.
bool fall_back(Context& context, PlannedCall& call, const Error& failure) {
  if (failure.code() == ErrorCode::missing_kernel) return take_stand_in(context, call);
  if (call.pin && !call.is_pinned() && !call.missing) {
    call.pin.reset();
    choose_again(context, call);
    return true;
  }
  const std::string failed = call.choice.kernel;
  if (!(call.missing ? take_stand_in(context, call) : take_next_candidate(context, call))) {
    return false;
  }
  context.settings.log.warn("giving up on {} for {}: {}", failed, *call.signature, failure.what());
  return true;
}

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

// A bundle does without the model's first choice for most sizes, and loses little.
void log_stand_in(const Log& log, const PlannedCall& call, const Target& target) {
  if (!call.missing) return;
  const Choice& wanted = call.missing->choice;
  const bool may_be_slow =
      call.choice.kernel != wanted.kernel &&
      (wanted.selected_by == SelectedBy::tuned || wanted.selected_by == SelectedBy::table ||
       call.choice.kernel == call.analysis->candidates().back().name);
  if (may_be_slow && target.may_compile) {
    log.warn("{} runs {}, since the code of {} is not at hand; add to the bundle's workload: {}",
             *call.signature, call.choice.kernel, wanted.kernel, workload_line(call));
  } else {
    log.info("{} runs {}, since the code of {} for these sizes is not at hand", *call.signature,
             call.choice.kernel, wanted.kernel);
  }
}

}  // namespace

bool take_stand_in(Context& context, PlannedCall& call) {
  if (!call.missing) {
    call.missing = {call.choice, stand_ins(call)};
    // A prepared plan's own kernel keeps its explanation true.
    if (call.pin) {
      std::ranges::stable_partition(call.missing->stand_ins, [&](const StandIn& each) {
        return each.candidate->name == call.choice.kernel;
      });
    }
    std::erase_if(call.missing->stand_ins, [&](const StandIn& each) {
      return each.generality == Generality::none && each.candidate->name == call.choice.kernel;
    });
  }
  auto& [wanted, left] = *call.missing;
  if (left.empty()) return false;
  const StandIn next = left.front();
  left.erase(left.begin());

  Choice choice = wanted;
  choice.kernel = next.candidate->name;
  if (choice.kernel != wanted.kernel) choice.selected_by = SelectedBy::model;
  choice.reasons.push_back(
      formatted("the code of {} is not at hand; of what is, the model "
                "predicts the least time for {}{}",
                wanted.kernel, choice.kernel, to_string(next.generality)));
  call.analysis = *next.analysis;
  replace_choice(context, call, std::move(choice));
  return true;
}

LoadOutcome load(Context& context, PlannedCall& call, const Target& target, Goal goal) {
  if (goal == Goal::lower || (goal == Goal::explain && context.settings.jit)) return {};
  LoadOutcome outcome = load_tree(context, call, target, goal);
  if (goal == Goal::load && !outcome.failure && !outcome.chose_again) {
    for_each_call(
        call, [&](const PlannedCall& each) { log_stand_in(context.settings.log, each, target); });
  }
  return outcome;
}

}  // namespace accy
