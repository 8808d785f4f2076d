// Finding a few kernels that run a call well at every size.
//
// Families build some of a call's sizes and alignment into their kernels, each in its own way. So
// this tries variations of the call, and adds a kernel whenever the best stand-in among those it
// has is too slow. It stops when it has long found nothing to add. Nothing is compiled or timed,
// and the same call always gives the same kernels.
#pragma once

#include <span>
#include <string>
#include <unordered_map>

#include "runtime/call/outline.hpp"
#include "runtime/plan/planner.hpp"

namespace accy {

// Kernels for one target, by their text.
using SourceSet = std::unordered_map<std::string, Source>;

// Adds to `kernels` what they lack. The outlines have one text. Without a back end, the target
// stands for its architecture.
void cover_every_size(Context& context, std::span<const Outline> outlines, const Target& target,
                      const Policy& policy, SourceSet& kernels);

}  // namespace accy
