#include "runtime/scoped_pins.hpp"

#include <vector>

#include "accy/runtime.hpp"
#include "runtime/signature.hpp"

namespace accy {
namespace {

// A plain pointer, null when empty, so that it still works after thread-local destructors have run.
thread_local std::vector<ActivePin>* thread_pins = nullptr;

}  // namespace

std::span<const ActivePin> active_pins() {
  return thread_pins != nullptr ? *thread_pins : std::span<const ActivePin>();
}

ScopedPin::ScopedPin(std::string_view family, std::string_view kernel) {
  try {
    find_family(builtin_families(), family);
  } catch (const Error& error) {
    fail(error.code(), "accy ScopedPin: {}", error.what());
  }
  if (thread_pins == nullptr) thread_pins = new std::vector<ActivePin>;
  thread_pins->push_back({this, std::string(family), std::string(kernel)});
}

ScopedPin::~ScopedPin() {
  if (thread_pins == nullptr) return;
  std::erase_if(*thread_pins, [this](const ActivePin& pin) { return pin.owner == this; });
  if (thread_pins->empty()) delete std::exchange(thread_pins, nullptr);
}

}  // namespace accy
