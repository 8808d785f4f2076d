// The runner plugin's threads. TBB supplies one seat per thread, in the caller's arena, and each
// seat claims tasks from one counter: so a thread that wakes late just finds less to do.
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

struct Loop {
  std::int64_t tasks;
  std::int64_t run;
  void (*body)(void* context, std::int64_t task);
  void* context;
  std::atomic<std::int64_t> next = 0;

  void drain() {
    // TBB's workers keep whatever mode the application had when it first used them.
    const DefaultFloatMode mode;
    const bool nested = std::exchange(in_loop, true);
    note_acquire(&tasks);
    for (std::int64_t first = claim(); first < tasks; first = claim()) {
      const std::int64_t last = std::min(first + run, tasks);
      for (std::int64_t task = first; task < last; ++task) body(context, task);
    }
    note_release(&next);
    in_loop = nested;
  }

  std::int64_t claim() { return next.fetch_add(run, std::memory_order_relaxed); }
};

void share(Loop& loop, int threads) {
  const int seats = std::min(threads, tbb::this_task_arena::max_concurrency());
  const auto run_seats = [&] {
    // Cancelling the application's tasks must not cancel these.
    tbb::task_group_context group(tbb::task_group_context::isolated);
    tbb::parallel_for(
        tbb::blocked_range<int>(0, seats), [&](const tbb::blocked_range<int>&) { loop.drain(); },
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
  const std::int64_t run = std::max<std::int64_t>(1, tasks / (threads * kClaimsPerSeat));
  alignas(64) Loop loop{.tasks = tasks, .run = run, .body = body, .context = context};
  note_release(&loop.tasks);
  try {
    share(loop, static_cast<int>(std::min<std::int64_t>(threads, tasks)));
  } catch (...) {
    loop.drain();  // TBB had no memory for its tasks, and this needs none
  }
  note_acquire(&loop.next);
}
