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

struct LoadOutcome {
  KernelFailure failure{};   // that no call could fall back from
  bool chose_again = false;  // look over the new choice, and ask again
};

// Gets the code of the call and its inner calls. If a kernel is missing or does not compile, the
// nearest call that may choose another does so.
[[nodiscard]] LoadOutcome load(Context& context, PlannedCall& call, const Target& target,
                               Goal goal);

// Gives a call whose kernel is not at hand its next stand-in. False if it has none left.
[[nodiscard]] bool take_stand_in(Context& context, PlannedCall& call);

}  // namespace accy
