// accy's own worker threads, which the whole process shares.
//
// A loop's caller publishes it in a slot and starts on it at once. Idle workers poll the slots for
// a moment and then sleep; a caller wakes at most two, and each that joins wakes two more.
//
// Limit:     a loop for n threads is served only by its caller and the first n - 1 workers, and so
//            are the loops nested in it. No more workers are started or woken than that.
// Progress:  a caller waits only for threads that have joined its loop, so a worker that could not
//            be started, or is stuck elsewhere, costs speed and nothing else. Meanwhile it helps
//            with deeper loops of its own call, whose tasks cannot wait for any that it has begun.
// Memory:    no lock is taken, and nothing is allocated once the workers are there.
#pragma once

#include "jit/cpu/loop.hpp"

namespace accy::jit_cpu::pool {

// Starts those that a loop for `threads` lacks. False if the system refuses one.
bool start_workers(int threads) noexcept;

// Returns when all of its tasks are done.
void run(Loop& loop, int threads);

// The `threads` of the loop whose task this thread is running, or 0.
int threads_of_current_loop();

}  // namespace accy::jit_cpu::pool
