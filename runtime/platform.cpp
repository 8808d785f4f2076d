#include "runtime/platform.hpp"

#include <map>
#include <mutex>

namespace accy {

std::shared_ptr<Backend> shared_backend(Device device, int threads) {
  if (device.kind() == Device::Kind::cpu) return open_backend(device, threads);
  struct Gpus {
    std::mutex mutex;
    std::map<int, std::shared_ptr<Backend>> by_index;
  };
  // Leaked: the driver may not be called at exit.
  static auto* const gpus = new Gpus;
  const std::lock_guard lock(gpus->mutex);
  std::shared_ptr<Backend>& backend = gpus->by_index[device.index()];
  if (!backend) backend = open_backend(device, 0);
  return backend;
}

}  // namespace accy
