#pragma once

#include <string>
#include <vector>

#include "runtime/plan/planner.hpp"
#include "runtime/tables/results.hpp"

namespace accy {

// The model's best two to eight candidates, spread over algorithms, in the model's order. The one
// that runs untuned is among them.
std::vector<const Candidate*> pick_contenders(const Analysis& analysis, double budget_seconds);

// The predicted time of the launches of the smallest contest, which is of two contenders.
double least_online_ns(const Analysis& analysis, const Settings& settings);
// The time that an online contest's launches may be predicted to take: the budget, or its floor.
double online_allowance_ns(const Settings& settings);

// Compiles the contenders, verifies them on private buffers, times the right ones, and applies the
// margin rule. The result's conditions are left for the caller.
TuningResult measure_candidates(Planner& planner, const Analysis& analysis, const Target& target,
                                Occasion occasion);

}  // namespace accy
