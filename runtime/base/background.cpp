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

struct WaitingJob {
  const void* owner;
  std::function<void(Job&)> work;
};

// Never destroyed, like the thread.
struct JobQueue {
  std::mutex mutex;
  std::condition_variable changed;
  std::list<WaitingJob> waiting;
  const void* running = nullptr;  // the owner of the job in progress
  bool cancelled = false;         // that job
  bool started = false;
  std::thread::id server;
  int waiters = 0;
  int to_finish = 0;  // work aside that exit waits for
  Clock::time_point last_rest;
};

alignas(JobQueue) constinit std::byte queue_storage[sizeof(JobQueue)]{};
constinit JobQueue* the_queue = nullptr;
constinit std::atomic<bool> exit_has_begun = false;

void stop_for_exit() {
  exit_has_begun = true;
  JobQueue& queue = *the_queue;
  Lock lock(queue.mutex);
  if (queue.server == std::this_thread::get_id()) return;  // a job's log sink has called exit
  queue.waiting.clear();
  queue.cancelled = true;
  queue.changed.notify_all();
  queue.changed.wait_for(lock, kLongestExit,
                         [&] { return queue.running == nullptr && queue.to_finish == 0; });
}

// Whatever was there is abandoned: in a child, it belongs to the parent's threads.
void reset_queue() { the_queue = new (queue_storage) JobQueue; }

[[gnu::constructor(101)]] void watch_the_process() {
  reset_queue();
  watch_process(stop_for_exit, reset_queue);
}

void throw_if_cancelled(const JobQueue& queue) {
  if (queue.cancelled) throw Cancelled{};
}

void do_next_job(JobQueue& queue, Lock& lock) {
  std::function<void(Job&)> work = std::move(queue.waiting.front().work);
  queue.running = queue.waiting.front().owner;
  queue.cancelled = false;
  queue.waiting.pop_front();
  lock.unlock();
  try {
    Job job;
    job.yield();
    work(job);
  } catch (...) {  // NOLINT(bugprone-empty-catch): jobs report their own failures
  }
  work = nullptr;
  lock.lock();
  queue.running = nullptr;
  queue.changed.notify_all();
}

[[noreturn]] void serve(JobQueue& queue) {
  precede_exit_handlers();
  const DefaultFloatMode mode;
  Lock lock(queue.mutex);
  queue.server = std::this_thread::get_id();
  while (true) {
    queue.changed.wait(lock, [&] { return !queue.waiting.empty(); });
    queue.changed.wait_for(lock, kHeadStart, [&] { return queue.waiters > 0; });
    queue.last_rest = Clock::now();
    while (!queue.waiting.empty()) do_next_job(queue, lock);
  }
}

// A job's wait, which counts as its rest, and ends early if the job is cancelled.
template <class Done>
void rest(JobQueue& queue, Lock& lock, Clock::time_point until, Done done) {
  queue.changed.wait_until(lock, until, [&] { return queue.cancelled || done(); });
  queue.last_rest = Clock::now();
  throw_if_cancelled(queue);
}

void start_serving(JobQueue& queue) try {
  Thread("accy-tuner", [&queue] { serve(queue); }).detach();
  queue.started = true;
} catch (const std::exception&) {
  queue.waiting.clear();  // with no thread or memory to spare, there is no tuning
}

}  // namespace

bool submit(const void* owner, std::function<void(Job&)> work) {
  JobQueue& queue = *the_queue;
  const Lock lock(queue.mutex);
  if (queue.waiting.size() >= kMostJobs) return false;
  if (exit_has_begun) return true;
  queue.waiting.push_back({owner, std::move(work)});
  if (!queue.started) start_serving(queue);
  queue.changed.notify_all();
  return true;
}

void wait(const void* owner) {
  JobQueue& queue = *the_queue;
  if (is_inside_loader()) return;
  Lock lock(queue.mutex);
  ++queue.waiters;
  queue.changed.notify_all();
  queue.changed.wait(lock, [&] {
    return queue.running != owner &&
           std::ranges::count(queue.waiting, owner, &WaitingJob::owner) == 0;
  });
  --queue.waiters;
}

void cancel(const void* owner) {
  JobQueue& queue = *the_queue;
  Lock lock(queue.mutex);
  std::erase_if(queue.waiting, [&](const WaitingJob& job) { return job.owner == owner; });
  if (queue.running == owner) queue.cancelled = true;
  queue.changed.notify_all();
  queue.changed.wait(lock, [&] { return queue.running != owner; });
}

void Job::yield() {
  JobQueue& queue = *the_queue;
  Lock lock(queue.mutex);
  const auto worked = Clock::now() - queue.last_rest;
  if (worked >= kBurst && queue.waiters == 0) {
    rest(queue, lock, Clock::now() + kRestPerWork * worked, [&] { return queue.waiters > 0; });
  }
  throw_if_cancelled(queue);
}

void Job::pause(std::chrono::milliseconds time) {
  JobQueue& queue = *the_queue;
  Lock lock(queue.mutex);
  rest(queue, lock, Clock::now() + time, [] { return false; });
}

void Job::aside(std::function<void()> work, AtExit at_exit) {
  struct Outcome {
    bool done = false;
    std::exception_ptr error;
  };
  const auto outcome = std::make_shared<Outcome>();
  const int awaited = at_exit == AtExit::finish ? 1 : 0;
  JobQueue& queue = *the_queue;
  Lock lock(queue.mutex);
  throw_if_cancelled(queue);
  const int nicer = queue.waiters == 0 ? kNicer : 0;
  Thread("accy-tuner-aid", [&queue, outcome, awaited, nicer, work = std::move(work)]() mutable {
    setpriority(PRIO_PROCESS, thread_id(), getpriority(PRIO_PROCESS, thread_id()) + nicer);
    try {
      work();
    } catch (...) {
      outcome->error = std::current_exception();
    }
    work = nullptr;
    if (awaited != 0) precede_exit_handlers();
    const Lock done(queue.mutex);
    outcome->done = true;
    queue.to_finish -= awaited;
    queue.changed.notify_all();
  }).detach();
  queue.to_finish += awaited;
  rest(queue, lock, Clock::time_point::max(), [&] { return outcome->done; });
  if (outcome->error) std::rethrow_exception(outcome->error);
}

}  // namespace accy::background
