// Some kernels use hardware that only a real device can vouch for. Before its first use on one,
// each of those runs a small call beside the last resort, and the verdict is kept with the cache.
#pragma once

#include <string>

#include "runtime/plan/planner.hpp"

namespace accy {

struct Clearance {
  bool granted = false;
  std::string reason;      // about the candidate, as "it ..."
  bool postponed = false;  // so a later call should ask again
};

// Whether a candidate that needs the check may run this call. The check is made only if the goal is
// to load; the other goals count on its passing, and `compile` compiles what it will need.
Clearance clear_for_use(Planner& planner, const Analysis& analysis, const Candidate& candidate,
                        const Target& target, Goal goal);

}  // namespace accy
