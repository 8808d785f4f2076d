// The runner plugin's dealings with TBB, for an application that uses it too.
#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>
#include <unistd.h>

#include <oneapi/tbb/info.h>
#include <oneapi/tbb/task.h>
#include <algorithm>
#include <climits>
#include <cstdlib>
#include <utility>

#include "jit/cpu/plugins/api.hpp"
#include "jit/cpu/tsan.hpp"

namespace accy::jit_cpu {
namespace {

// Whether this thread is working on one of accy's loops.
constinit thread_local bool is_in_loop = false;

// Learnt while the plugin is being opened, since TBB's first answer needs the loader's lock.
// NOLINTNEXTLINE(bugprone-throwing-static-initialization): it only counts cores
const int kDefaultSlots = tbb::info::default_concurrency();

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

AccyArena accy_cpu_callers_arena_v1(int threads) noexcept {
  using accy::jit_cpu::kDefaultSlots;
  const auto limit = static_cast<int>(std::min<std::size_t>(
      tbb::global_control::active_value(tbb::global_control::max_allowed_parallelism), INT_MAX));
  if (limit != kDefaultSlots) threads = std::min(threads, limit);
  if (tbb::this_task_arena::current_thread_index() < 0) return {threads, false};

  // A thread that has ever used TBB is in an arena of the default size. Outside a task, that is
  // passed over if it would wake more threads than are wanted, or if TBB took a pinned main thread
  // for the whole machine.
  const int slots = tbb::this_task_arena::max_concurrency();
  const bool is_implicit = slots == kDefaultSlots && tbb::task::current_context() == nullptr;
  if (is_implicit && (threads < std::min(slots, limit) || slots == 1)) return {threads, false};
  return {std::min(threads, slots), true};
}

void accy_cpu_run_in_arena_v1(int width, void (*work)(void* context, int thread),
                              void* context) noexcept try {
  using namespace accy::jit_cpu;
  char before = 0;
  char after = 0;
  const auto run_one = [&](const tbb::blocked_range<int>&) {
    const bool nested = std::exchange(is_in_loop, true);
    tsan_acquire(&before);
    work(context, tbb::this_task_arena::current_thread_index());
    tsan_release(&after);
    is_in_loop = nested;
  };
  const auto run_all = [&] {
    // Cancelling the application's tasks must not cancel these.
    tbb::task_group_context group(tbb::task_group_context::isolated);
    tbb::parallel_for(tbb::blocked_range<int>(0, width), run_one, tbb::simple_partitioner(), group);
  };
  tsan_release(&before);
  // While it waits, this thread must not take up the application's other tasks, which might hold
  // its locks or call accy. A nested loop stays in the outer one's region, so that a thread that
  // waits for the outer loop can help with it.
  is_in_loop ? run_all() : tbb::this_task_arena::isolate(run_all);
  tsan_acquire(&after);
} catch (...) {  // NOLINT(bugprone-empty-catch): TBB lacked memory, and fewer threads will do
}
