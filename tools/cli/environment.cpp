#include "tools/cli/environment.hpp"

namespace accy::cli {

Settings read_settings() {
  return as_bad_input([] { return Settings::resolve({}); });
}

std::unique_ptr<Planner> make_planner() {
  return as_bad_input([] { return std::make_unique<Planner>(Config{}); });
}

Device default_device() {
  const std::vector<Device> devices = available_devices();
  return devices.size() > 1 ? devices[1] : cpu();
}

}  // namespace accy::cli
