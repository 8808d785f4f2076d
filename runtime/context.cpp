#include "runtime/context.hpp"

#include "support/cancellation.hpp"
#include "support/loader.hpp"
#include "support/stack.hpp"

namespace accy {

Context::Context(const Config& config, Platform parts)
    : settings(Settings::resolve(config)), platform(std::move(parts)) {
  naming_setting(config.pins ? "Config::pins" : "ACCY_PIN", [&] {
    for (const auto& [name, kernel] : settings.pins) family(name);
  });
  naming_setting(config.bundles.empty() ? "ACCY_BUNDLE" : "Config::bundles", [&] {
    for (const auto& path : settings.bundles) {
      Bundle bundle = read_bundle(path);
      const std::string name = "bundle " + in_quotes(path.native());
      tables.add(name, std::move(bundle.table));
      library.add_bundle(name, bundle);
    }
  });
  naming_setting(config.tables.empty() ? "ACCY_TABLE" : "Config::tables", [&] {
    for (const auto& path : settings.tables) {
      tables.add("table " + in_quotes(path.native()), read_table_or_bundle(path));
    }
  });
}

const std::shared_ptr<Backend>& Context::backend(Device device) {
  if (device.index() < 0 || device.index() >= kMostGpus) refuse("there is no device {}", device);
  Slot& slot = slots_[device.kind() == Device::Kind::cpu ? 0 : 1 + device.index()];
  if (slot.ready.load(std::memory_order_acquire)) return slot.backend;
  const CancellationDelay uncancelled;
  // Without this lock a device may be opened twice, and the first is kept.
  const std::unique_lock opening = lock_unless_loading(opening_);
  if (slot.ready) return slot.backend;
  std::shared_ptr<Backend> opened = with_stack_room(
      kCallStackBytes, [&] { return platform.open(device, settings.threads, settings.vendor); });
  constinit static Mutex keeping;
  const std::lock_guard lock(keeping);
  if (!slot.ready) slot.backend = std::move(opened);
  slot.ready.store(true, std::memory_order_release);
  return slot.backend;
}

Stats Context::stats() const {
  return {.compiled = counters.compiled,
          .cache_hits = counters.cache_hits,
          .tuned = counters.tuned,
          .planned = counters.planned,
          .ptx_fallbacks = counters.ptx_fallbacks};
}

}  // namespace accy
