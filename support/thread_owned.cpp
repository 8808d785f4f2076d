#include "support/thread_owned.hpp"

#include <pthread.h>

namespace accy {
namespace {

// Holds the head of the thread's list. If an action schedules another, the system calls again.
constinit pthread_key_t ends_key{};
constinit bool have_ends_key = false;

void end_thread(void* head) {
  for (auto* end = static_cast<ThreadEnd*>(head); end != nullptr;) {
    ThreadEnd& current = *std::exchange(end, end->next);
    current.due = false;
    current.action();
  }
}

// Early, so that it precedes the application's static constructors in a static link too.
[[gnu::constructor(101)]] void create_ends_key() {
  have_ends_key = pthread_key_create(&ends_key, end_thread) == 0;
}

}  // namespace

bool ThreadEnd::schedule() noexcept {
  if (!have_ends_key) return false;
  next = static_cast<ThreadEnd*>(pthread_getspecific(ends_key));
  due = pthread_setspecific(ends_key, this) == 0;
  return due;
}

}  // namespace accy
