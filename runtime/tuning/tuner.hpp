#pragma once

#include <string>
#include <vector>

#include "runtime/planner.hpp"
#include "runtime/tuning/results.hpp"

namespace accy {

// The model's best two to eight candidates, spread over algorithms, in the model's order. The one
// that runs untuned is among them.
std::vector<const Candidate*> pick_contenders(const Analysis& analysis, double budget_seconds);

// Compiles the contenders, verifies them on private buffers, times the right ones, and applies the
// margin rule. The result's conditions are left for the caller.
TuningResult measure_candidates(Planner& planner, const Analysis& analysis, const Target& target);

}  // namespace accy
