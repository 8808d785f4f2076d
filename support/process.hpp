// Surviving the application's fork and exit, either of which may come at any moment.
//
// Fork copies only the calling thread, so a lock that another thread held would stay locked in the
// child. Here either the fork waits for the lock (Mutex), or the child takes it over
// (ForkSafeMutex).
//
// Exit runs the handlers of NVRTC, the CUDA driver and TBB while other threads, and later static
// destructors, may still call accy. So accy learns of an exit before any of those run: it stops its
// background work, sets is_exiting(), and waits for each ExitDelay.
#pragma once

#include <unistd.h>

#include <atomic>
#include <mutex>

namespace accy {

extern constinit std::atomic<int> forks_since_loading;

// How many forks lie between this process and the one that loaded accy.
inline int fork_generation() { return forks_since_loading.load(std::memory_order_relaxed); }

// Whether exit has begun, so that other libraries may have shut down.
bool is_exiting();

// Call this after using a library that may have registered exit handlers. Handlers run last first,
// so is_exiting() then turns true before those run, whichever thread exits.
void precede_exit_handlers();

// For the one part of accy that works unasked, the background tuner. `stop` is called once, just
// before is_exiting() turns true. `reset_in_child` is called in the child of each fork.
void watch_process(void (*stop)(), void (*reset_in_child)());

// While one lives, exit waits. Ask is_exiting() after making it: if so, it came too late.
class ExitDelay {
 public:
  ExitDelay();
  ExitDelay(const ExitDelay&) = delete;
  ExitDelay& operator=(const ExitDelay&) = delete;
  ~ExitDelay();
};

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

// A value made at first use and never destroyed, so that static destructors may use it. A local
// static would not do: a child forked during its initialisation would wait on its guard for ever.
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
