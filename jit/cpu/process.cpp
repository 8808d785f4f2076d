#include "jit/cpu/process.hpp"

#include <pthread.h>

#include <atomic>
#include <cstdlib>

namespace accy::jit_cpu {
namespace {

// Prefers the writer, so that a stream of compiles cannot hold up a fork for ever.
constexpr pthread_rwlock_t kOpenGate = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;

constinit pthread_rwlock_t fork_gate = kOpenGate;
constinit std::atomic<bool> forked = false;
constinit std::atomic<bool> threaded = false;

void enter_child() {
  fork_gate = kOpenGate;  // its owner and its waiters are threads of the parent
  forked = true;
  threaded = false;
}

[[gnu::constructor(101)]] void watch_for_forks() {
  pthread_atfork([] { pthread_rwlock_wrlock(&fork_gate); },
                 [] { pthread_rwlock_unlock(&fork_gate); }, enter_child);
}

}  // namespace

ForkDelay::ForkDelay() { pthread_rwlock_rdlock(&fork_gate); }
ForkDelay::~ForkDelay() { pthread_rwlock_unlock(&fork_gate); }

bool is_forked_child() { return forked; }

// Exit handlers run last first, so this one runs before TBB's.
void start_using_threads() {
  threaded = std::atexit([] { threaded = false; }) == 0;
}

bool threads_usable() { return threaded.load(std::memory_order_relaxed); }

}  // namespace accy::jit_cpu
