// Keeps the back end usable after the application forks, and while it exits.
#pragma once

namespace accy::jit_cpu {

// While one lives, fork waits. So a child never inherits a lock, or a half-made global, from a
// thread that was inside LLVM or the loader. A thread may hold only one.
class ForkDelay {
 public:
  ForkDelay();
  ForkDelay(const ForkDelay&) = delete;
  ForkDelay& operator=(const ForkDelay&) = delete;
  ~ForkDelay();
};

// Whether this process came from a fork since accy was loaded.
bool is_forked_child();

// To be called once TBB is loaded. From then on it is usable until a fork, whose child has none of
// its threads, or until exit, which may destroy it before a static destructor calls accy.
void start_using_threads();
bool threads_usable();

}  // namespace accy::jit_cpu
