// The small call on which a candidate's kernels are checked before their first use.
#pragma once

#include <optional>

#include "runtime/plan/planner.hpp"

namespace accy {

// A call for which the candidate has the very kernels that it has for the analysed one. Its
// extents are as near to a tile's as that allows. Nothing if even that is too large to wait for.
std::optional<Signature> probe_for(const Analysis& analysis, const Candidate& candidate);

// What a probe is planned for: the device with one unit, so that a persistent block takes several
// tiles, and goes round its pipeline, even on a small problem.
DeviceInfo probe_device(DeviceInfo device);

// The probe's inner calls, which are copies, are then the same on every device that a bundle
// serves.
inline Policy probe_policy(const std::string& kernel) {
  return {.pinned = kernel, .deterministic = true};
}

}  // namespace accy
