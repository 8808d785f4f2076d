#include <vector>

#include "accy/runtime.hpp"
#include "runtime/dispatch/plan_key.hpp"

namespace accy {
namespace {

// A plain pointer, null when empty, so that it still works after thread-local destructors have run.
thread_local std::vector<ActivePin>* thread_pins = nullptr;

}  // namespace

std::span<const ActivePin> active_pins() {
  return thread_pins != nullptr ? *thread_pins : std::span<const ActivePin>();
}

ScopedPin::ScopedPin(std::string_view family, std::string_view kernel) {
  naming_errors("ScopedPin", [&] {
    find_family(builtin_families(), family);
    ActivePin pin{{std::string(family), std::string(kernel)}, this};
    if (thread_pins != nullptr) return thread_pins->push_back(std::move(pin));
    thread_pins = new std::vector<ActivePin>{std::move(pin)};
  });
}

ScopedPin::~ScopedPin() {
  if (thread_pins == nullptr) return;
  std::erase_if(*thread_pins, [this](const ActivePin& pin) { return pin.owner == this; });
  if (thread_pins->empty()) delete std::exchange(thread_pins, nullptr);
}

}  // namespace accy
