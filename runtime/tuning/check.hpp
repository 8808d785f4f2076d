// Some kernels use hardware that only a real device can vouch for. Before its first use on one,
// each of those runs a small call beside the last resort, and the verdict is kept with the cache.
//
// Any plan may choose such a kernel, so every plan is loaded through the functions here.
#pragma once

#include <string>

#include "runtime/plan/executable.hpp"
#include "runtime/plan/explanation.hpp"
#include "runtime/plan/load.hpp"

namespace accy {

struct CheckOutcome {
  bool may_run = false;
  std::string reason;       // about the candidate, as "it ..."
  bool postponed = false;   // so a later call should ask again
  bool lacks_code = false;  // its own, or that of the check
};

// Whether the call's choice, which needs the check, may run. The check is made only if the goal is
// to load; the other goals count on its passing, and `compile` compiles what it will need.
CheckOutcome check_choice(Context& context, const PlannedCall& call, const Target& target,
                          Goal goal);

// Checks and loads, until each call of the tree has a choice that may run and whose code is there.
void check_and_load(Context& context, PlannedCall& call, const Target& target, Goal goal);
// The same, but it returns the failure, after which the call is of no more use.
[[nodiscard]] KernelFailure try_check_and_load(Context& context, PlannedCall& call,
                                               const Target& target, Goal goal);

// plan_call, and then check_and_load. Neither of these tunes.
PlannedCall plan_checked(Context& context, const Signature& signature, const Target& target,
                         Policy policy, Goal goal);
Executable load_checked(Context& context, const Signature& signature, const Target& target,
                        Policy policy);

}  // namespace accy
