// The runner plugin's threads. TBB supplies one seat per thread, in the caller's arena. Each thread
// claims tasks from a share of its own, and then from the others'. So one that wakes late just
// finds less to do, and otherwise data stays in the cache of the core that had it in the last call.
#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <utility>

#include "jit/cpu/plugins/api.hpp"
#include "support/float_mode.hpp"

// Present if the application runs under ThreadSanitizer, which cannot see TBB's synchronisation.
extern "C" [[gnu::weak]] void __tsan_acquire(void* address);
extern "C" [[gnu::weak]] void __tsan_release(void* address);

namespace accy::jit_cpu {
namespace {

// Beyond this many tasks for each seat they are claimed in runs, to keep the counter cool.
constexpr std::int64_t kClaimsPerSeat = 64;

void note_acquire(void* address) {
  if (__tsan_acquire != nullptr) __tsan_acquire(address);
}
void note_release(void* address) {
  if (__tsan_release != nullptr) __tsan_release(address);
}

// Whether this thread is running a task of some Loop.
constinit thread_local bool in_loop = false;

class Loop {
 public:
  using Body = void (*)(void* context, std::int64_t task);

  Loop(std::int64_t tasks, int threads, Body body, void* context)
      : tasks_(tasks),
        run_(std::max<std::int64_t>(1, tasks / (threads * kClaimsPerSeat))),
        share_count_(std::min(threads, kMostShares)),
        body_(body),
        context_(context) {
    for (int share = 0; share < share_count_; ++share) shares_[share].next = start_of(share);
    note_release(&tasks_);
  }
  Loop(const Loop&) = delete;
  Loop& operator=(const Loop&) = delete;
  ~Loop() { note_acquire(&run_); }

  void drain(int thread) {
    // TBB's workers keep whatever mode the application had when it first used them.
    const DefaultFloatMode mode;
    const bool nested = std::exchange(in_loop, true);
    note_acquire(&tasks_);
    for (int i = 0; i < share_count_; ++i) drain_share((thread + i) % share_count_);
    note_release(&run_);
    in_loop = nested;
  }

 private:
  static constexpr int kMostShares = 64;

  struct alignas(64) Share {
    std::int64_t next;
  };

  std::int64_t start_of(int share) const { return tasks_ * share / share_count_; }

  void drain_share(int share) {
    const std::int64_t end = start_of(share + 1);
    const std::atomic_ref next(shares_[share].next);
    // Only reading a finished share leaves its line in every cache.
    while (next.load(std::memory_order_relaxed) < end) {
      const std::int64_t first = next.fetch_add(run_, std::memory_order_relaxed);
      const std::int64_t last = std::min(first + run_, end);
      for (std::int64_t task = first; task < last; ++task) body_(context_, task);
    }
  }

  std::int64_t tasks_;
  std::int64_t run_;
  int share_count_;
  Body body_;
  void* context_;
  Share shares_[kMostShares];
};

void share(Loop& loop, int threads) {
  const int seats = std::min(threads, tbb::this_task_arena::max_concurrency());
  const auto run_seats = [&] {
    // Cancelling the application's tasks must not cancel these.
    tbb::task_group_context group(tbb::task_group_context::isolated);
    tbb::parallel_for(
        tbb::blocked_range<int>(0, seats),
        [&](const tbb::blocked_range<int>&) {
          loop.drain(tbb::this_task_arena::current_thread_index());
        },
        tbb::simple_partitioner(), group);
  };
  // While it waits, this thread must not take up the application's other tasks, which might hold
  // its locks or call accy. A nested loop stays in the outer one's region, so that a thread that
  // waits for the outer loop can help with it.
  if (in_loop) return run_seats();
  tbb::this_task_arena::isolate(run_seats);
}

// At exit TBB wakes its workers through nodes on their stacks. A forked child has no workers, and
// its own threads may have been given those stacks, so there the scheduler is kept alive instead.
// This handler is registered after TBB's, and so runs before it. (atexit is disabled in plugins.)
[[gnu::constructor]] void keep_scheduler_in_forked_children() {
  static const pid_t owner = getpid();
  on_exit(
      [](int, void*) {
        if (getpid() == owner) return;
        [[maybe_unused]] static const auto* const kept =
            new tbb::task_scheduler_handle(tbb::attach{});
      },
      nullptr);
}

}  // namespace
}  // namespace accy::jit_cpu

void accy_cpu_parallel_for_v1(int threads, std::int64_t tasks,
                              void (*body)(void* context, std::int64_t task),
                              void* context) noexcept {
  using namespace accy::jit_cpu;
  const auto seats = static_cast<int>(std::clamp<std::int64_t>(tasks, 1, threads));
  Loop loop(tasks, seats, body, context);
  try {
    share(loop, seats);
  } catch (...) {
    loop.drain(0);  // TBB had no memory for its tasks, and this needs none
  }
}
