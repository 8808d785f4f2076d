// The cold path of a call. Planning is three steps:
//
//   choose  a candidate, from a pin or from the evidence (choose.hpp)
//   lower   it to a program, whose calls of other ops are planned in turn (lower.hpp)
//   load    that program's kernels (load.hpp)
//
// `plan_call` takes the first two, and gives a tree of calls. It compiles and launches nothing, and
// only reports that a call has no tuning. Whoever learns more, from a tuning, a check or a kernel
// that cannot be had, rules a candidate out and has that part of the tree chosen again.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "runtime/context.hpp"
#include "runtime/plan/choose.hpp"
#include "runtime/plan/stand_in.hpp"

namespace accy {

struct FamilyPin {
  std::string family;
  std::string kernel;

  bool operator==(const FamilyPin&) const = default;
};

// What the caller asks of the choice. Inner calls inherit the last two.
struct Policy {
  std::string pinned{};                  // must be used; an error if it cannot run this call
  std::string preferred{};               // used if it can run this call; then no pin counts
  bool deterministic = false;            // the settings can ask for it too
  std::vector<FamilyPin> scoped_pins{};  // the calling thread's ScopedPins, outermost first
};

struct PlannedCall {
  std::shared_ptr<const Signature> signature;
  Policy policy;
  DeviceInfo device;
  std::optional<Analysis> analysis{};  // none if there is nothing to write

  // What the choice rests on: a pin or a preference, else the evidence, unless it is deterministic.
  std::optional<Pin> pin{};
  std::optional<Evidence> evidence{};
  bool is_miss = false;  // the evidence has no tuning for it
  Choice choice{};

  Program program{};
  std::vector<PlannedCall> inner{};  // one for each Call step

  // What loading has found.
  bool has_code = false;
  Kernels kernels{};  // one for each launch
  struct Missing {
    Choice choice;                   // the first
    std::vector<StandIn> stand_ins;  // those not yet tried
  };
  std::optional<Missing> missing{};  // if the code of the first choice was not at hand

  // What checks have found. See tuning/check.hpp.
  bool passed_check = false;  // the present choice
  bool check_postponed = false;
  std::vector<std::string> check_remarks{};

  const Candidate& candidate() const { return *analysis->find(choice.kernel); }
  // Whether a pin made the choice. Unlike a preferred kernel, it has no fallback.
  bool is_pinned() const { return pin && policy.preferred.empty(); }
  // Whether no other candidate may run.
  bool is_bound() const { return is_pinned() || policy.deterministic; }
};

// The first step alone.
PlannedCall choose_for(Context& context, Signature signature, const DeviceInfo& device,
                       Policy policy);
// Chooses and lowers. Refuses a pin that is unknown or does not fit.
PlannedCall plan_call(Context& context, Signature signature, const DeviceInfo& device,
                      Policy policy);

// Makes the call's choice again, as after a candidate has been ruled out, and lowers it.
void choose_again(Context& context, PlannedCall& call);
// Lowers this choice in place of the call's own.
void replace_choice(Context& context, PlannedCall& call, Choice choice);

// Calls visit(call), and then does the same for each inner call that it has by then.
template <class Planned, class Visit>
void for_each_call(Planned& call, const Visit& visit) {
  visit(call);
  for (Planned& inner : call.inner) for_each_call(inner, visit);
}

// Whether the test holds for the call or any within it.
template <class Test>
bool any_call(const PlannedCall& call, const Test& test) {
  bool found = false;
  for_each_call(call, [&](const PlannedCall& each) { found = found || test(each); });
  return found;
}

// All that may run the call, its own choice too.
std::vector<StandIn> stand_ins(const PlannedCall& call);

// The line of a workload that stands for the call.
std::string workload_line(const PlannedCall& call);

// One for each launch, of the inner calls too, in order.
std::vector<const Source*> sources_of(const PlannedCall& call);

// Inner calls run one after another, so they share the scratch that follows the call's own.
BufferRef inner_scratch_of(const PlannedCall& call);
// With that of the inner calls.
Index scratch_bytes(const PlannedCall& call);

// What is known of the call's key, and of those near it.
Evidence gather_evidence(Context& context, const Analysis& analysis);
Conditions current_conditions(const Context& context, const Analysis& analysis);
// The key's result, if it was measured under the current conditions.
std::shared_ptr<const TuningResult> current_result(Context& context, const Analysis& analysis);

}  // namespace accy
