// The devices that one runtime has opened.
#pragma once

#include <atomic>
#include <memory>

#include "runtime/base/platform.hpp"
#include "runtime/base/settings.hpp"
#include "support/process.hpp"

namespace accy {

class Backends {
 public:
  Backends(const Settings& settings, const Platform& platform)
      : settings_(settings), platform_(platform) {}

  // Opens the device at its first use.
  const std::shared_ptr<Backend>& open(Device device);

 private:
  static constexpr int kMostGpus = 64;

  struct Slot {
    std::atomic<bool> ready{false};
    std::shared_ptr<Backend> backend;
  };

  const Settings& settings_;
  const Platform& platform_;
  ForkSafeMutex opening_;
  Slot slots_[1 + kMostGpus];
};

}  // namespace accy
