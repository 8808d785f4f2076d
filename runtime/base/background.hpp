// The process's one thread for tuning behind the application's back.
//
// Its jobs run one at a time, and give way in two manners. What needs no device, such as compiling,
// is done aside at low priority. What launches kernels stays at normal priority, since a thread
// pool's threads would inherit a lower one for good, and instead rests for most of the time.
//
// A job stops at its next yield when its owner cancels it or the process exits. A forked child
// starts with no jobs.
#pragma once

#include <chrono>
#include <functional>

namespace accy::background {

// Unwinds a cancelled job. It is no std::exception, so that nothing takes it for a failure.
struct Cancelled {};

// Does nothing once the process is exiting, or if the queue is very long.
void submit(const void* owner, std::function<void()> job);
// Returns when the owner has no job left. Meanwhile jobs do not rest.
void wait(const void* owner);
// Drops the owner's jobs, and returns when none is running.
void cancel(const void* owner);

// Whether the caller is a job.
bool is_this_thread();

// The rest is for code that may be part of a job. In a job, each may throw Cancelled.

// Rests in proportion to the work since the last rest. Outside a job, does nothing.
void yield();
// Sleeps, even if the job is waited for.
void pause(std::chrono::milliseconds time);

enum class AtExit { finish, abandon };
// Runs `work` and passes on its exception. In a job, that is on a thread of low priority, which a
// cancelled job does not wait for: so `work` must own all that it uses.
void aside(std::function<void()> work, AtExit at_exit);

}  // namespace accy::background
