// Bettering an application's plans: tuning their misses now or in the background, as ACCY_TUNE
// asks, and compiling in the background what they did without.
#pragma once

#include <functional>

#include "runtime/plan/executable.hpp"

namespace accy {

// Whether the settings ask for the tuning of any miss in the tree. One that would not fit the
// budget is logged, and counts as a miss no longer.
bool needs_tuning(Context& context, PlannedCall& call, const Target& target);

// Tunes each such miss, outer calls first, and plans it again. One that cannot be tuned stays.
void tune_misses(Context& context, PlannedCall& call, const Target& target);

// Plans the call again as a background job of the context's, and tunes its misses. If that leaves
// none, the job loads the new plan and hands it to `deliver`, if there is one.
void tune_in_background(Context& context, const PlannedCall& call, const Target& target,
                        std::function<void(Executable)> deliver = {});

// For a call that has stand-ins. Plans it again as such a job, which compiles its kernels and hands
// over the new plan. If one does not compile, that is logged, and nothing is handed over. False
// if the queue has no room for the job now.
bool compile_in_background(Context& context, const PlannedCall& call, const Target& target,
                           std::function<void(Executable)> deliver);

// Returns when the context has no job or tuning under way or waiting.
void wait_for_tuning(Context& context);

}  // namespace accy
