// Tuning one problem: verify its best candidates, time them, and keep the winner.
#pragma once

#include <string>
#include <vector>

#include "runtime/plan/planner.hpp"

namespace accy {

// A tuning is online if a call's miss brought it about. Then it must fit the budget.
enum class TuningMode { online, offline };

// The model's best two to eight candidates, spread over algorithms, in the model's order. The one
// that runs untuned is among them.
std::vector<const Candidate*> pick_contenders(const Analysis& analysis, double budget_seconds);

// The predicted time of the launches of the smallest online tuning, which times two candidates.
double least_online_ns(const Analysis& analysis, const Settings& settings);
// The most that this may be for a call to be tuned: the budget, but at least 0.1 s.
double online_allowance_ns(const Settings& settings);

// Compiles the contenders, verifies them on private buffers, times the right ones, looks for a
// clear_winner, and saves the result. Their inner calls follow `pins`. The caller holds the
// context's tuning_mutex.
TuningResult measure_and_save(Context& context, const Analysis& analysis, const Target& target,
                              TuningMode mode, const std::vector<FamilyPin>& pins = {});

// Tunes whatever the settings and tables say, however large the problem, and keeps the result.
// Throws `out_of_memory` if the private buffers do not fit. The signature must have something to
// write.
TuningResult tune_offline(Context& context, const Signature& signature, const Target& target);

}  // namespace accy
