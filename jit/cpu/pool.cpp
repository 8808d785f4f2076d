#include "jit/cpu/pool.hpp"

#include <linux/futex.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <chrono>
#include <span>
#include <utility>

#include "jit/cpu/tsan.hpp"
#include "support/thread.hpp"
#include "support/thread_owned.hpp"

namespace accy::jit_cpu::pool {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;
using Word = std::atomic<std::uint32_t>;
constexpr auto kRelaxed = std::memory_order_relaxed;

constexpr int kMostThreads = 1024;
constexpr int kMostSlots = 512;
// Calls that follow one another closely find the workers awake.
constexpr auto kWorkerSpin = 200us;
constexpr auto kCallerSpin = 1ms;
// Yielding takes over a microsecond even if the core is kept, and a loop may come in that time.
constexpr auto kSpinBeforeYielding = 50us;
// A sleeping caller looks this often for nested loops to help with.
constexpr timespec kCallerSleep{.tv_sec = 0, .tv_nsec = 100'000};
constexpr auto kRetryAfter = 1s;

void futex_wait(Word& word, std::uint32_t value, const timespec* longest = nullptr) {
  syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, value, longest);
}
void futex_wake(Word& word) { syscall(SYS_futex, &word, FUTEX_WAKE_PRIVATE, 1); }

// Spins for a limited time. If that goes on for long, it now and then yields the core.
class SpinWait {
 public:
  // False once the time is up.
  bool spin(Clock::duration longest) {
    constexpr int kSpinsPerLook = 32;
    if (++spins_ % kSpinsPerLook != 0) {
#if defined(__x86_64__)
      __builtin_ia32_pause();
#else
      asm volatile("isb");
#endif
      return true;
    }
    const Clock::time_point now = Clock::now();
    if (spins_ == kSpinsPerLook) start_ = now;
    if (now - start_ > kSpinBeforeYielding) sched_yield();
    return now - start_ < longest;
  }

 private:
  std::int64_t spins_ = 0;
  Clock::time_point start_;
};

// Where one running loop is published. The fields after `state` stay as they are from the moment
// that it is open until its last helper has left; anybody else reads them only as a hint.
struct alignas(64) Slot {
  static constexpr std::uint32_t kOpen = 1U << 31;  // tasks may be left to claim
  static constexpr std::uint32_t kCallerSleeps = 1U << 30;
  static constexpr std::uint32_t kHelpers = kCallerSleeps - 1;

  int helpers_wanted() const {
    const std::uint32_t now = state;
    return (now & kOpen) != 0 ? width.load(kRelaxed) - 1 - static_cast<int>(now & kHelpers) : 0;
  }

  Word state = 0;
  std::atomic<Loop*> loop = nullptr;           // null if the slot is free
  std::atomic<const void*> context = nullptr;  // the loop's
  std::atomic<const Slot*> outermost = nullptr;
  std::atomic<int> depth = 0;  // of nesting
  std::atomic<int> width = 0;  // Loop::width
  std::atomic<int> threads = 0;
  std::atomic<int> core = 0;  // the caller's
  char opened = 0;            // ThreadSanitizer is told of events at these two addresses
  char left = 0;
};

enum WorkerState : std::uint32_t { absent, idle, busy, asleep };

struct alignas(64) Worker {
  Word state = absent;
};

constinit Slot slots[kMostSlots];
alignas(64) constinit std::atomic<int> slots_used = 0;
constinit Worker workers[kMostThreads];  // thread 0 is a loop's caller
alignas(64) constinit std::atomic<int> sleepers = 0;
constinit std::atomic<int> threads_started = 1;
constinit std::atomic<Clock::rep> next_try = 0;
constinit std::atomic<int> callers = 0;  // living threads that have used the pool

constinit thread_local int thread_index = 0;
constinit thread_local const Slot* current_slot = nullptr;

void wake(Worker& worker) {
  std::uint32_t expected = asleep;
  if (!worker.state.compare_exchange_strong(expected, idle)) return;
  --sleepers;
  futex_wake(worker.state);
}

// Wakes up to two of the first `threads` workers, unless enough of them are idle already.
void wake_helpers(int wanted, int threads) {
  if (sleepers == 0) return;
  for (int number = 1, woken = 0; number < threads && wanted > 0 && woken < 2; ++number) {
    const std::uint32_t state = workers[number].state;
    if (state == asleep) {
      wake(workers[number]);
      ++woken;
    }
    if (state == asleep || state == idle) --wanted;
  }
}

void work_on(Slot& slot) {
  const Slot* const before = std::exchange(current_slot, &slot);
  slot.loop.load(kRelaxed)->drain(thread_index);
  current_slot = before;
  if ((slot.state.load(kRelaxed) & Slot::kOpen) != 0) slot.state &= ~Slot::kOpen;
}

struct OpenLoop {
  Slot* slot = nullptr;  // the least deep, whose tasks are the largest
  int wanted = 0;        // helpers, by all eligible loops together
};

template <class Eligible>
OpenLoop find_open_loop(Eligible eligible) {
  OpenLoop found;
  for (Slot& slot : std::span(slots, slots_used.load())) {
    const int wanted = slot.helpers_wanted();
    if (wanted <= 0 || !eligible(slot)) continue;
    found.wanted += wanted;
    if (found.slot == nullptr || slot.depth.load(kRelaxed) < found.slot->depth.load(kRelaxed)) {
      found.slot = &slot;
    }
  }
  return found;
}

// By now the slot may be closed, or another loop's.
template <class Eligible>
void join(OpenLoop found, Eligible eligible) {
  Slot& slot = *found.slot;
  // Each of these lines is in the caller's cache, which can be 250 ns away, so ask for all at once.
  Loop::prefetch(slot.loop.load(kRelaxed), thread_index);
  __builtin_prefetch(slot.context.load(kRelaxed));
  if ((slot.state++ & Slot::kOpen) != 0 && eligible(slot)) {
    wake_helpers(found.wanted - 1, slot.threads.load(kRelaxed));
    tsan_acquire(&slot.opened);
    work_on(slot);
    tsan_release(&slot.left);
  }
  if (slot.state-- == (Slot::kCallerSleeps | 1)) futex_wake(slot.state);
}

void serve(int number) {
  thread_index = number;
  Worker& self = workers[number];
  const auto eligible = [number](const Slot& slot) { return number < slot.threads.load(kRelaxed); };
  // Two threads that never sleep can take turns on one core for long, while another is idle. So a
  // worker that meets its caller there sleeps at once, and the system places it anew when it wakes.
  bool shares_a_core = false;
  for (SpinWait waiting;;) {
    if (const OpenLoop found = find_open_loop(eligible); found.slot != nullptr) {
      shares_a_core = found.slot->core.load(kRelaxed) == sched_getcpu();
      self.state.store(busy, kRelaxed);
      join(found, eligible);
      self.state.store(idle, kRelaxed);
    } else if (!std::exchange(shares_a_core, false) && waiting.spin(kWorkerSpin)) {
      continue;
    } else {
      ++sleepers;
      self.state = asleep;
      // A caller that published a loop before this may have counted on an idle worker.
      if (find_open_loop(eligible).slot != nullptr) wake(self);
      std::uint32_t expected = asleep;
      if (callers == 0 && self.state.compare_exchange_strong(expected, absent)) break;
      while (self.state == asleep) futex_wait(self.state, asleep);
    }
    waiting = {};
  }
  --sleepers;
  threads_started = 1;
}

// A process whose main thread calls pthread_exit ends with its last thread, so the workers leave
// after their last caller.
void stop_after_last_caller() {
  if (--callers != 0) return;
  for (Worker& worker : workers) wake(worker);
}

constinit thread_local ThreadExitHook caller_exit{stop_after_last_caller};

// The thread that loads accy counts too, so that short-lived callers do not each start a pool.
[[gnu::constructor]] void count_this_caller() {
  if (!caller_exit.scheduled && caller_exit.schedule()) ++callers;
}

// Null if no slot is free. The workers then have enough to do, and the caller runs the loop alone.
Slot* publish(Loop& loop, int threads) {
  for (int index = 0; index < kMostSlots; ++index) {
    Slot& slot = slots[index];
    Loop* none = nullptr;
    if (slot.loop.load(kRelaxed) != nullptr || !slot.loop.compare_exchange_strong(none, &loop)) {
      continue;
    }
    const Slot* const outer = current_slot;
    slot.outermost.store(outer ? outer->outermost.load(kRelaxed) : &slot, kRelaxed);
    slot.depth.store(outer ? outer->depth.load(kRelaxed) + 1 : 0, kRelaxed);
    slot.context.store(loop.context(), kRelaxed);
    slot.width.store(loop.width(), kRelaxed);
    slot.threads.store(threads, kRelaxed);
    slot.core.store(sched_getcpu(), kRelaxed);
    tsan_release(&slot.opened);
    slot.state |= Slot::kOpen;
    int used = slots_used;
    while (used <= index && !slots_used.compare_exchange_weak(used, index + 1)) {
    }
    return &slot;
  }
  return nullptr;
}

void await_helpers(Slot& own) {
  const auto is_deeper = [outermost = own.outermost.load(kRelaxed),
                          depth = own.depth.load(kRelaxed)](const Slot& slot) {
    return slot.outermost.load(kRelaxed) == outermost && slot.depth.load(kRelaxed) > depth &&
           thread_index < slot.threads.load(kRelaxed);
  };
  for (SpinWait waiting; own.state != 0;) {
    if (const OpenLoop found = find_open_loop(is_deeper); found.slot != nullptr) {
      join(found, is_deeper);
      waiting = {};
    } else if (!waiting.spin(kCallerSpin)) {
      const std::uint32_t state = own.state |= Slot::kCallerSleeps;
      if (state != Slot::kCallerSleeps) futex_wait(own.state, state, &kCallerSleep);
      own.state &= ~Slot::kCallerSleeps;
    }
  }
}

}  // namespace

bool start_workers(int threads) noexcept {
  count_this_caller();
  threads = std::min(threads, kMostThreads);
  if (threads <= threads_started) return true;
  if (Clock::now().time_since_epoch().count() < next_try) return false;
  threads_started = threads;  // first, so that a worker that leaves meanwhile is missed
  int number = 1;
  try {
    const Cores cores = Cores::of_process();
    for (; number < threads; ++number) {
      std::uint32_t expected = absent;
      if (!workers[number].state.compare_exchange_strong(expected, idle)) continue;
      try {
        Thread("accy-worker", [number] { serve(number); }, cores).detach();
      } catch (...) {
        workers[number].state = absent;
        throw;
      }
    }
    return true;
  } catch (const std::exception&) {
    threads_started = number;
    next_try = (Clock::now() + kRetryAfter).time_since_epoch().count();
    return false;
  }
}

void run(Loop& loop, int threads) {
  threads = std::min(threads, kMostThreads);
  if (current_slot == nullptr) start_workers(threads);
  Slot* const slot = publish(loop, threads);
  if (slot == nullptr) return loop.drain(thread_index);
  wake_helpers(loop.width() - 1, threads);
  work_on(*slot);
  await_helpers(*slot);
  tsan_acquire(&slot->left);
  slot->loop.store(nullptr, std::memory_order_release);
}

int threads_of_current_loop() {
  return current_slot != nullptr ? current_slot->threads.load(kRelaxed) : 0;
}

}  // namespace accy::jit_cpu::pool
