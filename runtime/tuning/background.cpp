#include "runtime/tuning/background.hpp"

#include <pthread.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <csignal>
#include <cstdlib>
#include <deque>
#include <memory>
#include <mutex>
#include <thread>

#include "support/float_mode.hpp"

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
  std::deque<Job> queue;
  const void* running = nullptr;  // the owner of the job in progress
  bool cancelled = false;         // that job
  bool active = false;            // it is between yields, and may hold locks
  bool started = false;
  int waiters = 0;
  int forks = 0;
  int to_finish = 0;  // work aside that exit waits for
  Clock::time_point last_rest;
};

constinit std::atomic<Desk*> the_desk = nullptr;
constinit std::atomic<bool> exit_has_begun = false;
constinit thread_local bool is_job_thread = false;

void stop_for_exit() {
  exit_has_begun = true;
  Desk* desk = the_desk;
  if (desk == nullptr || is_job_thread) return;
  Lock lock(desk->mutex);
  desk->queue.clear();
  desk->cancelled = true;
  desk->changed.notify_all();
  desk->changed.wait_for(lock, kLongestExit,
                         [&] { return desk->running == nullptr && desk->to_finish == 0; });
}

// Libraries that a job uses register exit handlers as it goes, and those would run before any of
// ours. The main thread's thread-local destructors come before them all.
[[gnu::constructor]] void watch_the_main_thread() {
  struct Watch {
    ~Watch() { stop_for_exit(); }
  };
  if (gettid() == getpid()) {
    [[maybe_unused]] static thread_local const Watch watch;
  }
}

void hold_for_fork() {
  Desk& desk = *the_desk;
  Lock lock(desk.mutex);
  ++desk.forks;
  desk.changed.wait(lock, [&] { return !desk.active || is_job_thread; });
  lock.release();
}

void release_after_fork() {
  Desk& desk = *the_desk;
  --desk.forks;
  desk.changed.notify_all();
  desk.mutex.unlock();
}

Desk& open_desk() {
  [[maybe_unused]] static const int once = [] {
    the_desk = new Desk;
    // Later than the back ends' handlers, so it runs first: a job may still need their locks.
    return pthread_atfork(hold_for_fork, release_after_fork, [] { the_desk = new Desk; });
  }();
  return *the_desk;
}

// The point at which a job holds no lock that the application's calls need.
template <class Wait>
void stand_by(Desk& desk, Lock& lock, Wait wait) {
  desk.active = false;
  desk.changed.notify_all();
  wait();
  desk.changed.wait(lock, [&] { return desk.forks == 0; });
  desk.active = true;
  desk.last_rest = Clock::now();
}

void throw_if_cancelled(const Desk& desk) {
  if (desk.cancelled) throw Cancelled{};
}

[[noreturn]] void serve(Desk& desk) {
  is_job_thread = true;
  pthread_setname_np(pthread_self(), "accy-tuner");
  const DefaultFloatMode mode;
  Lock lock(desk.mutex);
  while (true) {
    if (desk.queue.empty() || !desk.active) {
      stand_by(desk, lock, [&] {
        desk.changed.wait(lock, [&] { return !desk.queue.empty(); });
        desk.changed.wait_for(lock, kHeadStart, [&] { return desk.waiters > 0; });
      });
      continue;
    }
    std::function<void()> work = std::move(desk.queue.front().work);
    desk.running = desk.queue.front().owner;
    desk.cancelled = false;
    desk.queue.pop_front();
    lock.unlock();
    // For an exit from another thread than the main one: ahead of the handlers so far.
    [[maybe_unused]] static const int once = std::atexit(stop_for_exit);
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
}

// The application's signals are not delivered to the new thread.
void start_serving(Desk& desk) {
  sigset_t blocked;
  sigfillset(&blocked);
  for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGABRT, SIGSYS}) {
    sigdelset(&blocked, fault);
  }
  sigset_t before;
  pthread_sigmask(SIG_BLOCK, &blocked, &before);
  try {
    std::thread(serve, std::ref(desk)).detach();
    desk.started = true;
  } catch (const std::system_error&) {
    desk.queue.clear();  // with no thread to spare, there is no tuning
  }
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

}  // namespace

void submit(const void* owner, std::function<void()> job) {
  Desk& desk = open_desk();
  const Lock lock(desk.mutex);
  if (exit_has_begun || desk.queue.size() >= kMostJobs) return;
  desk.queue.push_back({owner, std::move(job)});
  if (!desk.started) start_serving(desk);
  desk.changed.notify_all();
}

void wait(const void* owner) {
  Desk* desk = the_desk;
  if (desk == nullptr || is_job_thread) return;
  Lock lock(desk->mutex);
  ++desk->waiters;
  desk->changed.notify_all();
  desk->changed.wait(lock, [&] {
    return desk->running != owner && std::ranges::count(desk->queue, owner, &Job::owner) == 0;
  });
  --desk->waiters;
}

void cancel(const void* owner) {
  Desk* desk = the_desk;
  if (desk == nullptr) return;
  Lock lock(desk->mutex);
  std::erase_if(desk->queue, [&](const Job& job) { return job.owner == owner; });
  if (desk->running == owner) desk->cancelled = true;
  desk->changed.notify_all();
  desk->changed.wait(lock, [&] { return desk->running != owner; });
}

bool is_this_thread() { return is_job_thread; }

void yield() {
  if (!is_job_thread) return;
  Desk& desk = *the_desk;
  Lock lock(desk.mutex);
  const auto worked = Clock::now() - desk.last_rest;
  if (desk.forks > 0 || (worked >= kBurst && desk.waiters == 0)) {
    stand_by(desk, lock, [&] {
      desk.changed.wait_for(lock, kRestPerWork * worked,
                            [&] { return desk.cancelled || desk.waiters > 0; });
    });
  }
  throw_if_cancelled(desk);
}

void pause(std::chrono::milliseconds time) {
  if (!is_job_thread) return std::this_thread::sleep_for(time);
  Desk& desk = *the_desk;
  Lock lock(desk.mutex);
  stand_by(desk, lock, [&] { desk.changed.wait_for(lock, time, [&] { return desk.cancelled; }); });
  throw_if_cancelled(desk);
}

void aside(std::function<void()> work, AtExit at_exit) {
  if (!is_job_thread) return work();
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
  std::thread([&desk, outcome, awaited, nicer, work = std::move(work)]() mutable {
    setpriority(PRIO_PROCESS, gettid(), getpriority(PRIO_PROCESS, gettid()) + nicer);
    try {
      work();
    } catch (...) {
      outcome->error = std::current_exception();
    }
    work = nullptr;
    if (awaited != 0) std::atexit(stop_for_exit);
    const Lock done(desk.mutex);
    outcome->done = true;
    desk.to_finish -= awaited;
    desk.changed.notify_all();
  }).detach();
  desk.to_finish += awaited;
  stand_by(desk, lock,
           [&] { desk.changed.wait(lock, [&] { return outcome->done || desk.cancelled; }); });
  throw_if_cancelled(desk);
  if (outcome->error) std::rethrow_exception(outcome->error);
}

}  // namespace accy::background
