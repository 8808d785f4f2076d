// The ScopedPins that live on the calling thread.
#pragma once

#include <span>

#include "runtime/plan/planner.hpp"

namespace accy {

struct ActivePin : FamilyPin {
  const void* owner;
};

// Outermost first.
std::span<const ActivePin> active_pins();

}  // namespace accy
