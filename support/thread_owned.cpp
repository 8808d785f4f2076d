#include "support/thread_owned.hpp"

#include <pthread.h>

namespace accy {
namespace {

// Holds the head of the thread's list. If an action schedules another, the system calls again.
constinit pthread_key_t hooks_key{};
constinit bool have_hooks_key = false;

void run_exit_hooks(void* head) {
  for (auto* hook = static_cast<ThreadExitHook*>(head); hook != nullptr;) {
    ThreadExitHook& current = *std::exchange(hook, hook->next);
    current.scheduled = false;
    current.action();
  }
}

// Early, so that it precedes the application's static constructors in a static link too.
[[gnu::constructor(101)]] void create_hooks_key() {
  have_hooks_key = pthread_key_create(&hooks_key, run_exit_hooks) == 0;
}

}  // namespace

bool ThreadExitHook::schedule() noexcept {
  if (!have_hooks_key) return false;
  next = static_cast<ThreadExitHook*>(pthread_getspecific(hooks_key));
  scheduled = pthread_setspecific(hooks_key, this) == 0;
  return scheduled;
}

}  // namespace accy
