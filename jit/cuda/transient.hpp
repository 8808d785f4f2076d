// Modules that are unloaded again. Launches are asynchronous, and a wait for the whole context
// would break the application's captures, so each launch of one is followed by an event.
#pragma once

#include <atomic>
#include <list>
#include <memory>
#include <mutex>
#include <vector>

#include "jit/cuda/driver.hpp"

namespace accy::jit_cuda {

class StreamScope;

class TransientModule {
 public:
  // Its holder may launch it. Releasing calls no driver, so it is safe at exit and after a fork.
  struct Release {
    void operator()(TransientModule* module) const { module->released_ = true; }
  };
  using Handle = std::unique_ptr<TransientModule, Release>;

  explicit TransientModule(CUmodule module) : module_(module) {}

  // After each launch that is not waited for. A graph may run at any later time, so a module that
  // is captured is never unloaded, nor is one whose event cannot be recorded.
  void track_launch(const StreamScope& scope) noexcept;

 private:
  friend class TransientModules;

  struct LastLaunch {
    unsigned long long stream;  // its id, which is never used again
    CUevent event;
  };

  bool record_event_after(const StreamScope& scope);
  // Forgets the launches that have finished, and says whether that was all of them.
  bool is_idle(const Driver& api);

  CUmodule module_;
  std::atomic<bool> released_ = false;
  std::mutex mutex_;
  bool pinned_ = false;
  std::vector<LastLaunch> launches_;
};

// Those of one context.
class TransientModules {
 public:
  TransientModule::Handle add(CUmodule module);
  // Unloads those that were released and have finished running. The driver may wait for the device.
  void unload_unused(const StreamScope& scope);

 private:
  std::mutex mutex_;
  std::list<TransientModule> modules_;
};

}  // namespace accy::jit_cuda
