#pragma once

#include <span>
#include <string>

namespace accy {

struct ActivePin {
  const void* owner;
  std::string family;
  std::string kernel;
};

// This thread's ScopedPins, outermost first.
std::span<const ActivePin> active_pins();

}  // namespace accy
