// Locks that an application's fork cannot catch held: either the fork waits, or the child takes
// them over.
#pragma once

#include <unistd.h>

#include <atomic>
#include <mutex>

namespace accy {

extern constinit std::atomic<int> forks_since_loading;

// How many forks lie between this process and the one that loaded accy.
inline int fork_generation() { return forks_since_loading.load(std::memory_order_relaxed); }

// While one lives, fork waits. They nest. Its holder must not run the application's code, nor wait
// for a ForkSafeMutex or for another thread's work, which a fork that is due would hold up.
class ForkDelay {
 public:
  ForkDelay();
  ForkDelay(const ForkDelay&) = delete;
  ForkDelay& operator=(const ForkDelay&) = delete;
  ~ForkDelay();
};

// A lock for short work. Holding it is a ForkDelay.
class Mutex {
 public:
  void lock();
  void unlock();

 private:
  std::mutex mutex_;
};

// A lock for long work whose result is published at its end: a compile, a tuning. It records the
// process that holds it, so a child forked in the middle of that work takes it over instead of
// waiting for a thread that it does not have.
class ForkSafeMutex {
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

// In place of a local static, whose guard a child would wait on for ever if it was forked during
// the making. The value is never destroyed, so static destructors may use it.
template <class T>
class NoDestructor {
 public:
  template <class Make>
  const T& get(Make make) {
    const T* value = value_.load(std::memory_order_acquire);
    return value != nullptr ? *value : first(make);
  }

 private:
  template <class Make>
  [[gnu::noinline]] const T& first(Make make) {
    const std::lock_guard lock(mutex_);
    if (value_ == nullptr) value_ = new T(make());
    return *value_;
  }

  std::atomic<const T*> value_{nullptr};
  ForkSafeMutex mutex_;
};

}  // namespace accy
