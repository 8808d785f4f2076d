// Planning's third step: getting the code of the chosen kernels, or falling back on others.
#pragma once

#include "runtime/plan/planner.hpp"

namespace accy {

// How far planning goes.
enum class Goal {
  lower,    // as though all code were at hand
  explain,  // compiles nothing, but with compiling off looks for what is at hand
  compile,  // the binaries are in the cache; needs no device
  load,     // ready to become an Executable
};

// Gets the code of the call and its inner calls. If a kernel is missing or does not compile, the
// nearest call that may choose another does so, and this returns false: look over the new choice,
// and ask again. Throws the failure if none may.
[[nodiscard]] bool load(Context& context, PlannedCall& call, const Target& target, Goal goal);

}  // namespace accy
