#include "support/thread.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include <memory>
#include <system_error>

#include "support/signals.hpp"
#include "support/stack.hpp"
#include "support/text.hpp"

namespace accy {
namespace {

struct ThreadStart {
  const char* name;
  std::function<void()> body;
  Cores cores;
};

void* run_thread(void* argument) {
  const std::unique_ptr<ThreadStart> start(static_cast<ThreadStart*>(argument));
  pthread_setname_np(pthread_self(), start->name);
  start->cores.adopt();
  start->body();
  return nullptr;
}

sigset_t all_signals_but_faults() {
  sigset_t signals;
  sigfillset(&signals);
  for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGABRT, SIGSYS}) {
    sigdelset(&signals, fault);
  }
  return signals;
}

}  // namespace

pid_t thread_id() { return static_cast<pid_t>(syscall(SYS_gettid)); }

Thread::Thread(const char* name, std::function<void()> body, const Cores& cores) {
  auto start = std::make_unique<ThreadStart>(ThreadStart{name, std::move(body), cores});
  const BlockedSignals inherited(all_signals_but_faults());
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, kOwnStackBytes);
  pthread_t handle{};
  const int error = pthread_create(&handle, &attributes, run_thread, start.get());
  pthread_attr_destroy(&attributes);
  if (error != 0) {
    fail(ErrorCode::unavailable, "cannot start the thread {}: {}", name,
         std::generic_category().message(error));
  }
  [[maybe_unused]] const ThreadStart* const owned_by_thread = start.release();
  handle_ = handle;
}

Thread::~Thread() {
  if (handle_) pthread_join(*handle_, nullptr);
}

void Thread::detach() { pthread_detach(*std::exchange(handle_, std::nullopt)); }

}  // namespace accy
