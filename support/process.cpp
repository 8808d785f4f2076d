#include "support/process.hpp"

#include <pthread.h>

namespace accy {
namespace {

// Prefers the writer, so that a stream of compiles cannot hold up a fork for ever.
constexpr pthread_rwlock_t kOpenGate = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;

constinit pthread_rwlock_t fork_gate = kOpenGate;
constinit thread_local int delays = 0;

void enter_child() {
  fork_gate = kOpenGate;  // its owner and its waiters are threads of the parent
  ++forks_since_loading;
}

// Early, so that it precedes the application's static constructors in a static link too.
[[gnu::constructor(101)]] void watch_for_forks() {
  pthread_atfork([] { pthread_rwlock_wrlock(&fork_gate); },
                 [] { pthread_rwlock_unlock(&fork_gate); }, enter_child);
}

void delay_forks() {
  if (delays++ == 0) pthread_rwlock_rdlock(&fork_gate);
}

void allow_forks() {
  if (--delays == 0) pthread_rwlock_unlock(&fork_gate);
}

}  // namespace

constinit std::atomic<int> forks_since_loading = 0;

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
