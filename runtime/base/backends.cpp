#include "runtime/base/backends.hpp"

#include "support/cancellation.hpp"
#include "support/loader.hpp"
#include "support/stack.hpp"

namespace accy {

const std::shared_ptr<Backend>& Backends::open(Device device) {
  if (device.index() < 0 || device.index() >= kMostGpus) refuse("there is no device {}", device);
  Slot& slot = slots_[device.kind() == Device::Kind::cpu ? 0 : 1 + device.index()];
  if (slot.ready.load(std::memory_order_acquire)) return slot.backend;
  const CancellationDelay uncancelled;
  // Without this lock a device may be opened twice, and the first is kept.
  const std::unique_lock opening = lock_unless_loading(opening_);
  if (slot.ready) return slot.backend;
  std::shared_ptr<Backend> opened = with_stack_room(
      kCallStackBytes, [&] { return platform_.open(device, settings_.threads, settings_.vendor); });
  constinit static Mutex keeping;
  const std::lock_guard lock(keeping);
  if (!slot.ready) slot.backend = std::move(opened);
  slot.ready.store(true, std::memory_order_release);
  return slot.backend;
}

}  // namespace accy
