#pragma once

#include <unistd.h>

#include <atomic>

namespace accy {

// A lock for long work whose result is published at its end: a compile, a tuning. It records the
// process that holds it, so a child forked in the middle of that work takes it over instead of
// waiting for a thread that it does not have.
class Turn {
 public:
  void lock() {
    const pid_t self = getpid();
    while (holder_.exchange(self, std::memory_order_acquire) == self) holder_.wait(self);
  }
  bool try_lock() {
    const pid_t self = getpid();
    return holder_.exchange(self, std::memory_order_acquire) != self;
  }
  void unlock() {
    holder_.store(0, std::memory_order_release);
    holder_.notify_all();
  }

 private:
  std::atomic<pid_t> holder_{0};
};

}  // namespace accy
