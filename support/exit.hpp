#pragma once

#include <unistd.h>

namespace accy {

// Libraries register exit handlers as they work, and those would run before any of ours. The main
// thread's thread-local destructors come before them all, so this makes `Action` one of those. It
// is for a constructor function, and does nothing if another thread loads accy.
template <void (*Action)()>
void run_before_exit_handlers() {
  struct Watch {
    ~Watch() { Action(); }
  };
  if (gettid() == getpid()) {
    [[maybe_unused]] static thread_local const Watch watch;
  }
}

}  // namespace accy
