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
constexpr int kMostPostings = 512;
// Calls that follow one another closely find the workers awake.
constexpr auto kWorkerPatience = 200us;
constexpr auto kCallerPatience = 1ms;
// A sleeping caller looks this often for nested loops to help with.
constexpr timespec kCallerNap{.tv_sec = 0, .tv_nsec = 100'000};
constexpr auto kRetryAfter = 1s;

void futex_wait(Word& word, std::uint32_t value, const timespec* longest = nullptr) {
  syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, value, longest);
}
void futex_wake(Word& word) { syscall(SYS_futex, &word, FUTEX_WAKE_PRIVATE, 1); }

// Spins politely, for a while.
class Patience {
 public:
  // False when it has run out.
  bool spin(Clock::duration longest) {
    constexpr int kSpinsPerYield = 32;
    if (++spins_ % kSpinsPerYield != 0) {
#if defined(__x86_64__)
      __builtin_ia32_pause();
#else
      asm volatile("isb");
#endif
      return true;
    }
    sched_yield();
    const Clock::time_point now = Clock::now();
    if (spins_ == kSpinsPerYield) start_ = now;
    return now - start_ < longest;
  }

 private:
  std::int64_t spins_ = 0;
  Clock::time_point start_;
};

// A place on the board. The fields after `state` stay as they are from the moment that it is open
// until its last helper has left; anybody else reads them only as a hint.
struct alignas(64) Posting {
  static constexpr std::uint32_t kOpen = 1U << 31;  // tasks may be left to claim
  static constexpr std::uint32_t kCallerSleeps = 1U << 30;
  static constexpr std::uint32_t kHelpers = kCallerSleeps - 1;

  int vacancies() const {
    const std::uint32_t now = state;
    return (now & kOpen) != 0 ? seats.load(kRelaxed) - 1 - static_cast<int>(now & kHelpers) : 0;
  }

  Word state = 0;
  std::atomic<Loop*> loop = nullptr;  // null if the place is free
  std::atomic<const Posting*> outermost = nullptr;
  std::atomic<int> depth = 0;
  std::atomic<int> seats = 0;
  std::atomic<int> threads = 0;
  std::atomic<int> core = 0;  // the caller's
  char opened = 0;            // the addresses of these two name events in race notes
  char left = 0;
};

enum WorkerState : std::uint32_t { absent, idle, busy, asleep };

struct alignas(64) Worker {
  Word state = absent;
};

constinit Posting board[kMostPostings];
alignas(64) constinit std::atomic<int> board_used = 0;
constinit Worker workers[kMostThreads];  // thread 0 is a loop's caller
alignas(64) constinit std::atomic<int> sleepers = 0;
constinit std::atomic<int> threads_started = 1;
constinit std::atomic<Clock::rep> next_try = 0;
constinit std::atomic<int> callers = 0;  // living threads that have used the pool

constinit thread_local int own_number = 0;
constinit thread_local const Posting* current_posting = nullptr;

void wake(Worker& worker) {
  std::uint32_t expected = asleep;
  if (!worker.state.compare_exchange_strong(expected, idle)) return;
  --sleepers;
  futex_wake(worker.state);
}

// Finds workers for that many seats of a loop for `threads`.
void recruit(int seats, int threads) {
  if (sleepers == 0) return;
  for (int number = 1, woken = 0; number < threads && seats > 0 && woken < 2; ++number) {
    const std::uint32_t state = workers[number].state;
    if (state == asleep) {
      wake(workers[number]);
      ++woken;
    }
    if (state == asleep || state == idle) --seats;
  }
}

void work_on(Posting& posting) {
  const Posting* const before = std::exchange(current_posting, &posting);
  posting.loop.load(kRelaxed)->drain(own_number);
  current_posting = before;
  if ((posting.state.load(kRelaxed) & Posting::kOpen) != 0) posting.state &= ~Posting::kOpen;
}

struct Offer {
  Posting* posting = nullptr;  // the least deep, whose tasks are the largest
  int seats = 0;               // of all that suit
};

template <class Suits>
Offer best_offer(Suits suits) {
  Offer offer;
  for (Posting& posting : std::span(board, board_used.load())) {
    const int seats = posting.vacancies();
    if (seats <= 0 || !suits(posting)) continue;
    offer.seats += seats;
    if (offer.posting == nullptr ||
        posting.depth.load(kRelaxed) < offer.posting->depth.load(kRelaxed)) {
      offer.posting = &posting;
    }
  }
  return offer;
}

// By now the place may be closed, or another loop's.
template <class Suits>
void take(Offer offer, Suits suits) {
  Posting& posting = *offer.posting;
  if ((posting.state++ & Posting::kOpen) != 0 && suits(posting)) {
    recruit(offer.seats - 1, posting.threads.load(kRelaxed));
    note_acquire(&posting.opened);
    work_on(posting);
    note_release(&posting.left);
  }
  if (posting.state-- == (Posting::kCallerSleeps | 1)) futex_wake(posting.state);
}

void serve(int number) {
  own_number = number;
  Worker& self = workers[number];
  const auto suits = [number](const Posting& posting) {
    return number < posting.threads.load(kRelaxed);
  };
  // Two threads that never sleep can take turns on one core for long, while another is idle. So a
  // worker that meets its caller there sleeps at once, and the system places it anew when it wakes.
  bool shares_a_core = false;
  for (Patience patience;;) {
    if (const Offer offer = best_offer(suits); offer.posting != nullptr) {
      shares_a_core = offer.posting->core.load(kRelaxed) == sched_getcpu();
      self.state.store(busy, kRelaxed);
      take(offer, suits);
      self.state.store(idle, kRelaxed);
    } else if (!std::exchange(shares_a_core, false) && patience.spin(kWorkerPatience)) {
      continue;
    } else {
      ++sleepers;
      self.state = asleep;
      // A caller that posted before this may have counted on an idle worker.
      if (best_offer(suits).posting != nullptr) wake(self);
      std::uint32_t expected = asleep;
      if (callers == 0 && self.state.compare_exchange_strong(expected, absent)) break;
      while (self.state == asleep) futex_wait(self.state, asleep);
    }
    patience = {};
  }
  --sleepers;
  threads_started = 1;
}

// A process whose main thread calls pthread_exit ends with its last thread, so the workers leave
// after their last caller.
void dismiss_after_last_caller() {
  if (--callers != 0) return;
  for (Worker& worker : workers) wake(worker);
}

constinit thread_local ThreadEnd callers_end{dismiss_after_last_caller};

// The thread that loads accy counts too, so that short-lived callers do not each start a pool.
[[gnu::constructor]] void count_this_caller() {
  if (!callers_end.due && callers_end.schedule()) ++callers;
}

// Null if the board is full, and then so are the workers' hands.
Posting* post(Loop& loop, int threads) {
  for (int index = 0; index < kMostPostings; ++index) {
    Posting& posting = board[index];
    Loop* none = nullptr;
    if (posting.loop.load(kRelaxed) != nullptr ||
        !posting.loop.compare_exchange_strong(none, &loop)) {
      continue;
    }
    const Posting* const outer = current_posting;
    posting.outermost.store(outer ? outer->outermost.load(kRelaxed) : &posting, kRelaxed);
    posting.depth.store(outer ? outer->depth.load(kRelaxed) + 1 : 0, kRelaxed);
    posting.seats.store(loop.seats(), kRelaxed);
    posting.threads.store(threads, kRelaxed);
    posting.core.store(sched_getcpu(), kRelaxed);
    note_release(&posting.opened);
    posting.state |= Posting::kOpen;
    int used = board_used;
    while (used <= index && !board_used.compare_exchange_weak(used, index + 1)) {
    }
    return &posting;
  }
  return nullptr;
}

void await_helpers(Posting& own) {
  const auto is_deeper = [outermost = own.outermost.load(kRelaxed),
                          depth = own.depth.load(kRelaxed)](const Posting& posting) {
    return posting.outermost.load(kRelaxed) == outermost && posting.depth.load(kRelaxed) > depth &&
           own_number < posting.threads.load(kRelaxed);
  };
  for (Patience patience; own.state != 0;) {
    if (const Offer offer = best_offer(is_deeper); offer.posting != nullptr) {
      take(offer, is_deeper);
      patience = {};
    } else if (!patience.spin(kCallerPatience)) {
      const std::uint32_t state = own.state |= Posting::kCallerSleeps;
      if (state != Posting::kCallerSleeps) futex_wait(own.state, state, &kCallerNap);
      own.state &= ~Posting::kCallerSleeps;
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
  if (current_posting == nullptr) start_workers(threads);
  Posting* const posting = post(loop, threads);
  if (posting == nullptr) return loop.drain(own_number);
  recruit(loop.seats() - 1, threads);
  work_on(*posting);
  await_helpers(*posting);
  note_acquire(&posting->left);
  posting->loop.store(nullptr, std::memory_order_release);
}

int threads_of_current_loop() {
  return current_posting != nullptr ? current_posting->threads.load(kRelaxed) : 0;
}

}  // namespace accy::jit_cpu::pool
