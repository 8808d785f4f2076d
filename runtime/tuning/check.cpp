#include "runtime/tuning/check.hpp"

#include "runtime/tuning/probe.hpp"
#include "runtime/tuning/trial.hpp"
#include "runtime/tuning/fault_note.hpp"

namespace accy {
namespace {

constexpr std::uint64_t kProbeSeed = 1;

// Its inner calls, which are copies, are then the same on every device that a bundle serves.
Policy probe_policy(std::string_view kernel) {
  return {.kernel = kernel, .deterministic = true, .may_tune = false};
}

class Check {
 public:
  Check(Planner& planner, const Analysis& analysis, const Candidate& candidate, Target target)
      : planner_(planner),
        analysis_(analysis),
        candidate_(candidate),
        target_(std::move(target)),
        program_(candidate.lower()),
        subject_(stamp_of([&](const Source& source) {
          return planner.library().stamp(source, device().kind, device().target).text();
        })) {}

  Clearance decide(Goal goal) {
    // Only loading may compile, and so see that the code is still what was checked.
    if (const auto known = planner_.check_verdicts().find(subject_);
        known && goal != Goal::compile && (goal != Goal::load || known->code == code())) {
      return clearance_from(*known);
    }
    if (goal == Goal::load && target_.backend->capturing(target_.stream)) {
      return {.reason = "it has not been checked on this device, and cannot be now",
              .postponed = true};
    }
    const std::optional<Signature> probe = probe_for(analysis_, candidate_);
    if (!probe) return {.reason = "it has no small problem to be checked on"};
    target_.info = probe_device(target_.info);
    if (goal == Goal::load) return clearance_from(run(*probe));
    for (const std::string& kernel : {candidate_.name, plain_kernel()}) {
      if (goal == Goal::compile) planner_.plan(*probe, target_, probe_policy(kernel), goal);
    }
    return {.granted = true, .reason = "it is checked on a device before its first use there"};
  }

 private:
  const DeviceInfo& device() const { return analysis_.device(); }
  const std::string& plain_kernel() const { return analysis_.candidates().back().name; }

  template <class Describe>
  std::string stamp_of(Describe describe) const {
    Stamp stamp = Stamp::of("check", {}).with(device().name).with(device().driver);
    for (const Source* source : sources_of(program_)) stamp = stamp.with(describe(*source));
    return stamp.text();
  }
  std::string code() const {
    return stamp_of(
        [&](const Source& source) { return planner_.library().product(source, device()); });
  }

  static Clearance clearance_from(const CheckVerdict& verdict) {
    if (verdict.fault.empty()) return {true, "it has passed its check on this device"};
    return {false, "it failed its check on this device: " + verdict.fault};
  }

  CheckVerdict run(const Signature& probe) {
    // The caller's stream may be waiting for something that only the caller can do.
    target_.stream = target_.backend->side_stream(target_.stream);
    const Executable checked = planner_.load(probe, target_, probe_policy(candidate_.name));
    const Executable plain = planner_.load(probe, target_, probe_policy(plain_kernel()));
    CheckVerdict verdict{code(), ""};

    // Across runtimes too, which would take each other's notes of a launch in progress for faults.
    constinit static ForkSafeMutex turn;
    const Log& log = planner_.settings().log;
    const std::lock_guard lock(turn);
    const auto meanwhile = planner_.check_verdicts().find(subject_);
    if (meanwhile && meanwhile->code == verdict.code) return *meanwhile;

    const FaultNote note(planner_.store(), verdict.code);
    verdict.fault = note.left_by_a_fault() ? "its first launch never returned"
                                           : compare(probe, plain, checked, note);
    planner_.check_verdicts().save(subject_, verdict);
    note.remove();
    if (verdict.fault.empty()) {
      log.info("{} passed its check on {}", candidate_.name, to_string(probe));
    } else {
      log.warn("not using {}, which failed its check on {}: {}", candidate_.name, to_string(probe),
               verdict.fault);
    }
    return verdict;
  }

  // The plain kernel goes first, and so meets any fault that the application's own work has left.
  std::string compare(const Signature& probe, const Executable& plain, const Executable& checked,
                      const FaultNote& note) const {
    const Trial trial(probe, target_, kProbeSeed, Index(checked.workspace_bytes()));
    const Trial::Images expected = trial.run(plain);
    return trial.difference(expected, note.held_during([&] { return trial.run(checked); }));
  }

  Planner& planner_;
  const Analysis& analysis_;
  const Candidate& candidate_;
  Target target_;
  Program program_;
  std::string subject_;
};

}  // namespace

Clearance clear_for_use(Planner& planner, const Analysis& analysis, const Candidate& candidate,
                        const Target& target, Goal goal) try {
  return Check(planner, analysis, candidate, target).decide(goal);
} catch (const Error& error) {
  if (error.code() == ErrorCode::device_lost) throw;
  const std::string_view cause = split(error.what(), '\n').front();
  planner.settings().log.info("not using {}, which cannot be checked: {}", candidate.name, cause);
  return {.reason = formatted("it cannot be checked: {}", cause)};
}

}  // namespace accy
