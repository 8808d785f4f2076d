// Starting threads. std::thread would inherit its starter's affinity and signal mask, and has no
// way to ask for a stack size.
#pragma once

#include <pthread.h>

#include <functional>
#include <optional>
#include <utility>

#include "support/cores.hpp"

namespace accy {

// The system's number for the calling thread. glibc has gettid only from 2.30 on.
pid_t thread_id();

// A thread of accy's own. Whatever its starter has, it gets a full stack and the process's cores,
// and takes none of the application's signals. Unless it is detached, it is joined at the end.
class Thread {
 public:
  // `name` is a literal of at most 15 characters. `body` must not throw. Throws `unavailable` if
  // the system refuses.
  Thread(const char* name, std::function<void()> body, const Cores& cores = Cores::of_process());
  Thread(Thread&& other) noexcept : handle_(std::exchange(other.handle_, std::nullopt)) {}
  Thread& operator=(Thread&&) = delete;
  ~Thread();

  void detach();

 private:
  std::optional<pthread_t> handle_;
};

}  // namespace accy
