#include "runtime/tuning/check.hpp"

#include "runtime/tuning/fault_note.hpp"
#include "runtime/tuning/probe.hpp"
#include "runtime/tuning/trial.hpp"

namespace accy {
namespace {

constexpr std::uint64_t kProbeSeed = 1;

class Check {
 public:
  Check(Context& context, const PlannedCall& call, const Target& target)
      : context_(context),
        call_(call),
        target_(target),
        subject_(stamp_of([&](const Source& source) {
          return context.library.stamp(source, target.info).text();
        })) {}

  CheckOutcome decide(Goal goal) {
    // Only loading may compile, and so see that the code is still what was checked.
    if (const auto known = context_.verdicts.find(subject_);
        known && goal != Goal::compile && (goal != Goal::load || is_of_this_code(*known))) {
      return outcome_of(*known);
    }
    if (goal == Goal::load && target_.backend->capturing(target_.stream)) {
      return {.reason = "it has not been checked on this device, and cannot be now",
              .postponed = true};
    }
    // A stand-in is often missing, which is quicker to find than its probe.
    if (goal == Goal::load) code();
    const std::optional<Signature> probe = probe_for(*call_.analysis, call_.candidate());
    if (!probe) return {.reason = "it has no small problem to be checked on"};
    Target small = target_;
    small.info = probe_device(call_.analysis->device());
    if (goal == Goal::load) return outcome_of(run(*probe, small));
    for (const std::string& kernel : {call_.choice.kernel, plain_kernel()}) {
      if (goal == Goal::compile) plan_checked(context_, *probe, small, probe_policy(kernel), goal);
    }
    return {.may_run = true, .reason = "it is checked on a device before its first use there"};
  }

 private:
  const std::string& plain_kernel() const { return call_.analysis->candidates().back().name; }

  template <class Describe>
  std::string stamp_of(Describe describe) const {
    Stamp stamp = Stamp::of("check", {}).with(target_.info.name).with(target_.info.driver);
    for (const Source* source : sources_of(call_.program)) stamp = stamp.with(describe(*source));
    return stamp.text();
  }
  std::string code() const {
    // For the target, which says whether and how it may be compiled.
    if (const KernelFailure failure =
            context_.library.compile(sources_of(call_.program), target_)) {
      throw Error(*failure);
    }
    return stamp_of(
        [&](const Source& source) { return context_.library.binary(source, target_.info); });
  }

  bool is_of_this_code(const CheckVerdict& verdict) const {
    if (verdict.confirmed) return true;
    if (verdict.code != code()) return false;
    context_.verdicts.confirm(subject_);
    return true;
  }

  static CheckOutcome outcome_of(const CheckVerdict& verdict) {
    if (verdict.fault.empty()) return {true, "it has passed its check on this device"};
    return {false, "it failed its check on this device: " + verdict.fault};
  }

  CheckVerdict run(const Signature& probe, Target& small) const {
    // The caller's stream may be waiting for something that only the caller can do.
    small.stream = small.backend->side_stream(small.stream);
    const std::string& kernel = call_.choice.kernel;
    const Executable checked = load_checked(context_, probe, small, probe_policy(kernel));
    const Executable plain = load_checked(context_, probe, small, probe_policy(plain_kernel()));
    CheckVerdict verdict{code(), "", true};

    // Across runtimes too, which would take each other's notes of a launch in progress for faults.
    constinit static ForkSafeMutex checking;
    const std::lock_guard lock(checking);
    const auto meanwhile = context_.verdicts.find(subject_);
    if (meanwhile && meanwhile->code == verdict.code) return *meanwhile;

    const FaultNote note(context_.store, verdict.code);
    if (note.left_by_a_fault()) {
      verdict.fault = "its first launch never returned";
    } else {
      // The plain kernel goes first, and so meets any fault that the application's work has left.
      const Trial trial(probe, small, kProbeSeed, Index(checked.workspace_bytes()));
      const Trial::Images expected = trial.run(plain);
      verdict.fault =
          trial.difference(expected, note.held_during([&] { return trial.run(checked); }));
    }
    context_.verdicts.save(subject_, verdict);
    note.remove();
    const Log& log = context_.settings.log;
    if (verdict.fault.empty()) {
      log.info("{} passed its check on {}", kernel, probe);
    } else {
      log.warn("not using {}, which failed its check on {}: {}", kernel, probe, verdict.fault);
    }
    return verdict;
  }

  Context& context_;
  const PlannedCall& call_;
  const Target& target_;
  std::string subject_;
};

// A pin is the user's word. A preference is not: for other pointers, it may mean other code.
KernelFailure choose_until_cleared(Context& context, PlannedCall& call, const Target& target,
                                   Goal goal) {
  while (call.analysis && !call.is_pinned() && !call.passed_check && call.candidate().needs_check) {
    const CheckOutcome outcome = check_choice(context, call, target, goal);
    call.passed_check = outcome.may_run;
    call.check_postponed |= outcome.postponed;
    call.check_remarks.push_back(formatted("{} {}: {}", call.choice.kernel,
                                           outcome.may_run ? "may run" : "is skipped",
                                           outcome.reason));
    if (outcome.may_run) break;
    if (outcome.lacks_code || call.missing) {
      if (!take_stand_in(context, call)) {
        return Error(ErrorCode::missing_kernel, call.check_remarks.back());
      }
      continue;
    }
    call.pin.reset();
    call.analysis->rule_out(call.choice.kernel, outcome.reason);
    choose_again(context, call);
  }
  return std::nullopt;
}

// Compiles what the call will run if every check fails.
void compile_for_failed_checks(Context& context, PlannedCall call, const Target& target) {
  call.analysis = call.analysis->without_checked_kernels();
  call.check_remarks.clear();
  choose_again(context, call);
  check_and_load(context, call, target, Goal::compile);
}

}  // namespace

CheckOutcome check_choice(Context& context, const PlannedCall& call, const Target& target,
                          Goal goal) try {
  return Check(context, call, target).decide(goal);
} catch (const Error& error) {
  if (error.code() == ErrorCode::device_lost) throw;
  const std::string_view cause = split(error.what(), '\n').front();
  context.settings.log.info("not using {}, which cannot be checked: {}", call.choice.kernel, cause);
  return {.reason = formatted("it cannot be checked: {}", cause),
          .lacks_code = error.code() == ErrorCode::missing_kernel};
}

KernelFailure try_check_and_load(Context& context, PlannedCall& call, const Target& target,
                                 Goal goal) {
  LoadOutcome outcome{.chose_again = true};
  while (outcome.chose_again && !outcome.failure) {
    for_each_call(call, [&](PlannedCall& each) {
      if (!outcome.failure) outcome.failure = choose_until_cleared(context, each, target, goal);
    });
    if (!outcome.failure) outcome = load(context, call, target, goal);
  }
  if (outcome.failure) return outcome.failure;

  for_each_call(call, [&](PlannedCall& each) {
    std::ranges::copy(each.check_remarks, std::back_inserter(each.choice.reasons));
    if (goal == Goal::compile && each.passed_check && !each.missing) {
      compile_for_failed_checks(context, each, target);
    }
  });
  return std::nullopt;
}

void check_and_load(Context& context, PlannedCall& call, const Target& target, Goal goal) {
  const KernelFailure failure = try_check_and_load(context, call, target, goal);
  if (!failure) return;
  if (failure->code() != ErrorCode::missing_kernel) throw Error(*failure);
  fail(failure->code(), "{}. Add this line to the bundle's workload: {}", failure->what(),
       workload_line(call));
}

PlannedCall plan_checked(Context& context, const Signature& signature, const Target& target,
                         Policy policy, Goal goal) {
  PlannedCall call = plan_call(context, signature, target.info, std::move(policy));
  check_and_load(context, call, target, goal);
  return call;
}

Executable load_checked(Context& context, const Signature& signature, const Target& target,
                        Policy policy) {
  return {plan_checked(context, signature, target, std::move(policy), Goal::load), target};
}

}  // namespace accy
