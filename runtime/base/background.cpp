#include "runtime/base/background.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <list>
#include <memory>
#include <mutex>
#include <thread>

#include "support/float_mode.hpp"
#include "support/loader.hpp"
#include "support/process.hpp"
#include "support/thread.hpp"

namespace accy::background {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;
using Lock = std::unique_lock<std::mutex>;

constexpr std::size_t kMostJobs = 4096;
// For the call that submitted a job to finish undisturbed.
constexpr auto kHeadStart = 50ms;
// Work comes in bursts, in which caches stay warm, and takes a fifth of the time.
constexpr auto kBurst = 10ms;
constexpr int kRestPerWork = 4;
// Not the lowest priority: a fork or an exit may have to wait for this work.
constexpr int kNicer = 10;
// A job may be stuck in a log sink that waits for the exiting thread.
constexpr auto kLongestExit = 20s;

struct Job {
  const void* owner;
  std::function<void()> work;
};

// Never destroyed, like the thread.
struct Desk {
  std::mutex mutex;
  std::condition_variable changed;
  std::list<Job> queue;
  const void* running = nullptr;  // the owner of the job in progress
  bool cancelled = false;         // that job
  bool started = false;
  int waiters = 0;
  int to_finish = 0;  // work aside that exit waits for
  Clock::time_point last_rest;
};

alignas(Desk) constinit std::byte desk_storage[sizeof(Desk)]{};
constinit Desk* the_desk = nullptr;
constinit std::atomic<bool> exit_has_begun = false;
constinit thread_local bool is_job_thread = false;

void stop_for_exit() {
  exit_has_begun = true;
  Desk& desk = *the_desk;
  if (is_job_thread) return;
  Lock lock(desk.mutex);
  desk.queue.clear();
  desk.cancelled = true;
  desk.changed.notify_all();
  desk.changed.wait_for(lock, kLongestExit,
                        [&] { return desk.running == nullptr && desk.to_finish == 0; });
}

// Whatever was there is abandoned: in a child, it belongs to the parent's threads.
void open_desk() { the_desk = new (desk_storage) Desk; }

[[gnu::constructor(101)]] void watch_the_process() {
  open_desk();
  watch_process(stop_for_exit, open_desk);
}

void throw_if_cancelled(const Desk& desk) {
  if (desk.cancelled) throw Cancelled{};
}

void do_next_job(Desk& desk, Lock& lock) {
  std::function<void()> work = std::move(desk.queue.front().work);
  desk.running = desk.queue.front().owner;
  desk.cancelled = false;
  desk.queue.pop_front();
  lock.unlock();
  try {
    yield();
    work();
  } catch (...) {  // NOLINT(bugprone-empty-catch): jobs report their own failures
  }
  work = nullptr;
  lock.lock();
  desk.running = nullptr;
  desk.changed.notify_all();
}

[[noreturn]] void serve(Desk& desk) {
  is_job_thread = true;
  precede_exit_handlers();
  const DefaultFloatMode mode;
  Lock lock(desk.mutex);
  while (true) {
    desk.changed.wait(lock, [&] { return !desk.queue.empty(); });
    desk.changed.wait_for(lock, kHeadStart, [&] { return desk.waiters > 0; });
    desk.last_rest = Clock::now();
    while (!desk.queue.empty()) do_next_job(desk, lock);
  }
}

// A job's wait, which counts as its rest, and ends early if the job is cancelled.
template <class Done>
void rest(Desk& desk, Lock& lock, Clock::time_point until, Done done) {
  desk.changed.wait_until(lock, until, [&] { return desk.cancelled || done(); });
  desk.last_rest = Clock::now();
  throw_if_cancelled(desk);
}

void start_serving(Desk& desk) try {
  Thread("accy-tuner", [&desk] { serve(desk); }).detach();
  desk.started = true;
} catch (const std::exception&) {
  desk.queue.clear();  // with no thread or memory to spare, there is no tuning
}

}  // namespace

void submit(const void* owner, std::function<void()> job) {
  Desk& desk = *the_desk;
  const Lock lock(desk.mutex);
  if (exit_has_begun || desk.queue.size() >= kMostJobs) return;
  desk.queue.push_back({owner, std::move(job)});
  if (!desk.started) start_serving(desk);
  desk.changed.notify_all();
}

void wait(const void* owner) {
  Desk& desk = *the_desk;
  if (is_job_thread || is_inside_loader()) return;
  Lock lock(desk.mutex);
  ++desk.waiters;
  desk.changed.notify_all();
  desk.changed.wait(lock, [&] {
    return desk.running != owner && std::ranges::count(desk.queue, owner, &Job::owner) == 0;
  });
  --desk.waiters;
}

void cancel(const void* owner) {
  Desk& desk = *the_desk;
  Lock lock(desk.mutex);
  std::erase_if(desk.queue, [&](const Job& job) { return job.owner == owner; });
  if (desk.running == owner) desk.cancelled = true;
  desk.changed.notify_all();
  desk.changed.wait(lock, [&] { return desk.running != owner; });
}

bool is_this_thread() { return is_job_thread; }

void yield() {
  if (!is_this_thread()) return;
  Desk& desk = *the_desk;
  Lock lock(desk.mutex);
  const auto worked = Clock::now() - desk.last_rest;
  if (worked >= kBurst && desk.waiters == 0) {
    rest(desk, lock, Clock::now() + kRestPerWork * worked, [&] { return desk.waiters > 0; });
  }
  throw_if_cancelled(desk);
}

void pause(std::chrono::milliseconds time) {
  if (!is_this_thread()) return std::this_thread::sleep_for(time);
  Desk& desk = *the_desk;
  Lock lock(desk.mutex);
  rest(desk, lock, Clock::now() + time, [] { return false; });
}

void aside(std::function<void()> work, AtExit at_exit) {
  if (!is_this_thread()) return work();
  struct Outcome {
    bool done = false;
    std::exception_ptr error;
  };
  const auto outcome = std::make_shared<Outcome>();
  const int awaited = at_exit == AtExit::finish ? 1 : 0;
  Desk& desk = *the_desk;
  Lock lock(desk.mutex);
  throw_if_cancelled(desk);
  const int nicer = desk.waiters == 0 ? kNicer : 0;
  Thread("accy-tuner-aid", [&desk, outcome, awaited, nicer, work = std::move(work)]() mutable {
    setpriority(PRIO_PROCESS, gettid(), getpriority(PRIO_PROCESS, gettid()) + nicer);
    try {
      work();
    } catch (...) {
      outcome->error = std::current_exception();
    }
    work = nullptr;
    if (awaited != 0) precede_exit_handlers();
    const Lock done(desk.mutex);
    outcome->done = true;
    desk.to_finish -= awaited;
    desk.changed.notify_all();
  }).detach();
  desk.to_finish += awaited;
  rest(desk, lock, Clock::time_point::max(), [&] { return outcome->done; });
  if (outcome->error) std::rethrow_exception(outcome->error);
}

}  // namespace accy::background
