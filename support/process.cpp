#include "support/process.hpp"

#include <pthread.h>
#include <unistd.h>

#include <cstdlib>

#include "support/thread.hpp"

namespace accy {
namespace {

// Each ForkDelay holds it to read, and fork to write. It prefers the writer, so that a stream of
// compiles cannot hold up a fork for ever.
constexpr pthread_rwlock_t kUnlocked = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
constinit pthread_rwlock_t fork_lock = kUnlocked;
constinit thread_local int own_fork_delays = 0;

constinit std::atomic<bool> exit_has_begun = false;
constinit std::atomic<int> exit_delays = 0;
constinit thread_local int own_exit_delays = 0;

constinit std::atomic<void (*)()> exit_hook = nullptr;
constinit std::atomic<void (*)()> child_hook = nullptr;

void enter_child() {
  fork_lock = kUnlocked;  // its owner and its waiters are threads of the parent
  exit_delays = own_exit_delays;
  ++forks_since_loading;
  if (const auto reset = child_hook.load()) reset();
}

void begin_exit() {
  if (const auto stop = exit_hook.exchange(nullptr)) stop();
  exit_has_begun = true;
  // This thread has a delay of its own if a signal handler called exit.
  for (int count = exit_delays; count != own_exit_delays; count = exit_delays) {
    exit_delays.wait(count);
  }
}

// Early, so that it precedes the application's static constructors in a static link too.
[[gnu::constructor(101)]] void watch_for_fork_and_exit() {
  pthread_atfork([] { pthread_rwlock_wrlock(&fork_lock); },
                 [] { pthread_rwlock_unlock(&fork_lock); }, enter_child);
  // The main thread's thread-local destructors run before every exit handler, even those that a
  // library is only now registering on another thread.
  struct ExitWatch {
    ~ExitWatch() { begin_exit(); }
  };
  if (thread_id() == getpid()) {
    [[maybe_unused]] static thread_local const ExitWatch watch;
  }
}

void delay_forks() {
  if (own_fork_delays++ == 0) pthread_rwlock_rdlock(&fork_lock);
}

void allow_forks() {
  if (--own_fork_delays == 0) pthread_rwlock_unlock(&fork_lock);
}

}  // namespace

constinit std::atomic<int> forks_since_loading = 0;

bool is_exiting() { return exit_has_begun; }

void precede_exit_handlers() {
  const ForkDelay delay;  // a child would inherit the lock of the handlers' list
  std::atexit(begin_exit);
}

void watch_process(void (*stop)(), void (*reset_in_child)()) {
  exit_hook = stop;
  child_hook = reset_in_child;
}

ExitDelay::ExitDelay() {
  ++own_exit_delays;
  ++exit_delays;
}

ExitDelay::~ExitDelay() {
  --exit_delays;
  --own_exit_delays;
  exit_delays.notify_all();
}

ForkDelay::ForkDelay() { delay_forks(); }
ForkDelay::~ForkDelay() { allow_forks(); }

void Mutex::lock() {
  delay_forks();
  mutex_.lock();
}

void Mutex::unlock() {
  mutex_.unlock();
  allow_forks();
}

}  // namespace accy
