// The process's one thread for work that no caller waits for, such as tuning.
//
// Its jobs run one at a time, and leave the CPU to the application in two ways. Work that needs no
// device, such as compiling, runs on a helper thread of low priority. Work that launches kernels
// sleeps for most of the time instead, since a pool's threads would inherit a low priority.
//
// A job stops at its next yield when its owner cancels it or the process exits. A forked child
// starts with no jobs.
#pragma once

#include <chrono>
#include <functional>

namespace accy::background {

// Unwinds a cancelled job. It is no std::exception, so that nothing takes it for a failure.
struct Cancelled {};

enum class AtExit { finish, abandon };

// A job's work calls this to let the application run. Each function may throw Cancelled.
class Job {
 public:
  // Sleeps in proportion to the work done since the last yield.
  void yield();
  // Sleeps, even if the job is waited for.
  void pause(std::chrono::milliseconds time);
  // Runs `work` on a thread of low priority, and passes on its exception. A cancelled job does not
  // wait for that thread, so `work` must own all that it uses.
  void aside(std::function<void()> work, AtExit at_exit);
};

// False if the queue is too long for now. Does nothing once the process is exiting.
bool submit(const void* owner, std::function<void(Job&)> work);
// Returns when the owner has no job left. Meanwhile `yield` does not sleep.
void wait(const void* owner);
// Drops the owner's jobs, and returns when none is running.
void cancel(const void* owner);

}  // namespace accy::background
