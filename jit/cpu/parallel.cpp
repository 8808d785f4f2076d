#include "jit/cpu/parallel.hpp"

#include <new>

#include "jit/cpu/pool.hpp"
#include "support/stack.hpp"

namespace accy::jit_cpu {
namespace {

// The application chooses the stacks of TBB's workers.
void drain_in_arena(void* loop, int thread) try {
  with_stack_room(kCallStackBytes, [=] { static_cast<Loop*>(loop)->drain(thread); });
} catch (const std::bad_alloc&) {
  return;
}

}  // namespace

void run_in_parallel(const RunnerPlugin& runner, int threads, std::int64_t tasks, Loop::Body body,
                     void* context) {
  const int outer = pool::threads_of_current_loop();
  const AccyArena arena =
      outer != 0 ? AccyArena{std::min(threads, outer), false} : runner.callers_arena(threads);
  Loop loop(tasks, arena.threads, body, context);
  if (arena.threads > 1 && !arena.runs_loop) return pool::run(loop, arena.threads);
  if (arena.threads > 1) runner.run_in_arena(loop.width(), drain_in_arena, &loop);
  loop.drain(0);  // finds nothing left, unless no thread could get a stack
}

bool can_run_in_parallel(const RunnerPlugin& runner, int threads) {
  const AccyArena arena = runner.callers_arena(threads);
  return arena.threads == threads && (arena.runs_loop || pool::start_workers(threads));
}

}  // namespace accy::jit_cpu
