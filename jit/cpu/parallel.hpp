// Whose threads run a kernel's loops: those of the caller's TBB arena if it is in one, so that the
// application's limits hold and its cores are not claimed twice; otherwise accy's pool.
#pragma once

#include "jit/cpu/loop.hpp"
#include "jit/cpu/plugin_loader.hpp"

namespace accy::jit_cpu {

// CpuHost::parallel_for on at most `threads` threads, the calling one among them.
void run_in_parallel(const RunnerPlugin& runner, int threads, std::int64_t tasks, Loop::Body body,
                     void* context);

// Whether this thread's loops would get that many.
bool can_run_in_parallel(const RunnerPlugin& runner, int threads);

}  // namespace accy::jit_cpu
