#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/task_arena.h>
#include <oneapi/tbb/task_group.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cfenv>
#include <cfloat>
#include <thread>

#include "tests/harness/float_control.hpp"
#include "tests/jit/cpu/kernels.hpp"

namespace accy::test {
namespace {

using namespace std::chrono_literals;

// Whether each of that many tasks ran exactly once.
bool runs_each_task_once(Backend& backend, Index tasks) {
  std::vector<std::atomic<int>> runs(tasks);
  run_tasks(backend, tasks, [&](Index task) { ++runs.at(task); });
  return std::ranges::all_of(runs, [](const std::atomic<int>& count) { return count == 1; });
}

// Runs two tasks that wait for each other, and so on two threads; false if one never came.
bool run_on_two_threads(Backend& backend, const std::function<void()>& body) {
  std::atomic<int> arrived = 0;
  std::atomic<int> met = 0;
  run_tasks(backend, 2, [&](Index) {
    ++arrived;
    for (int wait = 0; wait < 20'000 && arrived < 2; ++wait) std::this_thread::sleep_for(1ms);
    met += arrived == 2;
    body();
  });
  return met == 2;
}

// Tasks sleep, so that any other thread has time to take some.
bool stays_on_this_thread(Backend& backend) {
  const std::thread::id caller = std::this_thread::get_id();
  std::atomic<bool> stayed = true;
  run_tasks(backend, 20, [&](Index) {
    std::this_thread::sleep_for(1ms);
    if (std::this_thread::get_id() != caller) stayed = false;
  });
  return stayed;
}

class CpuThreads : public testing::Test {
 protected:
  const std::shared_ptr<Backend> backend_ = jit_cpu::open(4);
};

class CpuWorkers : public CpuThreads {
  void SetUp() override {
    if (tbb::this_task_arena::max_concurrency() < 2) GTEST_SKIP() << "needs two cores";
  }
};

// A new thread is in no arena, whatever this one has done with TBB.
void outside_tbb(const std::function<void()>& body) { std::jthread(body).join(); }

TEST_F(CpuThreads, EachTaskRunsOnce) {
  for (const Index tasks : {0, 1, 2, 3, 255, 513, 100'003}) {
    outside_tbb([&] { EXPECT_TRUE(runs_each_task_once(*backend_, tasks)) << tasks; });
    EXPECT_TRUE(tbb::task_arena(2).execute([&] { return runs_each_task_once(*backend_, tasks); }));
  }
}

TEST_F(CpuThreads, CallsMayNestAndComeFromManyThreads) {
  std::atomic<int> right = 0;
  {
    std::vector<std::jthread> callers(4);
    for (std::jthread& caller : callers) {
      caller = std::jthread([&] {
        run_tasks(*backend_, 25, [&](Index) { right += runs_each_task_once(*backend_, 50); });
      });
    }
  }
  EXPECT_EQ(right, 100);
}

TEST_F(CpuThreads, CancellingTheCallersTasksDoesNotCancelOurs) {
  tbb::task_group group;
  bool right = false;
  group.run_and_wait([&] {
    group.cancel();
    right = runs_each_task_once(*backend_, 100);
  });
  EXPECT_TRUE(right);
}

TEST_F(CpuWorkers, KeepToTheThreadLimitAndTheCallersArena) {
  EXPECT_TRUE(run_on_two_threads(*backend_, [] {}));
  EXPECT_TRUE(stays_on_this_thread(*jit_cpu::open(1)));
  EXPECT_TRUE(tbb::task_arena(1).execute([&] { return stays_on_this_thread(*backend_); }));
}

TEST_F(CpuWorkers, AreThoseOfTheCallersArenaAndOtherwiseAccysOwn) {
  std::atomic<int> in_arena = 0;
  const auto count = [&] { in_arena += tbb::this_task_arena::current_thread_index() >= 0; };
  outside_tbb([&] { EXPECT_TRUE(run_on_two_threads(*backend_, count)); });
  EXPECT_EQ(in_arena, 0);
  tbb::task_group().run_and_wait([&] { EXPECT_TRUE(run_on_two_threads(*backend_, count)); });
  EXPECT_EQ(in_arena, 2);
}

TEST_F(CpuWorkers, TheApplicationsLimitsHoldAndRuleOutTuning) {
  outside_tbb([&] { EXPECT_TRUE(backend_->has_all_units()); });
  EXPECT_FALSE(tbb::task_arena(1).execute([&] { return backend_->has_all_units(); }));
  const tbb::global_control limit(tbb::global_control::max_allowed_parallelism, 1);
  outside_tbb([&] {
    EXPECT_TRUE(stays_on_this_thread(*backend_));
    EXPECT_FALSE(backend_->has_all_units());
  });
}

TEST_F(CpuWorkers, AWaitingCallerTakesUpNoneOfTheApplicationsTasks) {
  const std::thread::id caller = std::this_thread::get_id();
  std::atomic<bool> in_call = true;
  std::atomic<bool> reentered = false;
  tbb::task_group application;
  EXPECT_TRUE(run_on_two_threads(*backend_, [&] {
    if (std::this_thread::get_id() == caller) return;
    tbb::this_task_arena::isolate([&] {
      application.run([&] { reentered = in_call && std::this_thread::get_id() == caller; });
    });
    std::this_thread::sleep_for(30ms);
  }));
  in_call = false;
  application.wait();
  EXPECT_FALSE(reentered);
}

TEST_F(CpuWorkers, AWaitingCallerHelpsWithANestedLoop) {
  // With two threads, the inner loop's second can only be the caller, who has fallen asleep.
  const std::shared_ptr<Backend> two = jit_cpu::open(2);
  const auto nest = [&] {
    const std::thread::id caller = std::this_thread::get_id();
    EXPECT_TRUE(run_on_two_threads(*two, [&] {
      if (std::this_thread::get_id() == caller) return;
      std::this_thread::sleep_for(10ms);
      EXPECT_TRUE(run_on_two_threads(*two, [] {}));
    }));
  };
  tbb::task_arena(2).execute([&] { tbb::task_group().run_and_wait(nest); });
  outside_tbb(nest);
}

TEST_F(CpuWorkers, WakeForACallAfterAnyPause) {
  outside_tbb([&] {
    for (int pause = 0; pause < 600; pause += 10) {
      ASSERT_TRUE(run_on_two_threads(*backend_, [] {})) << pause;
      std::this_thread::sleep_for(pause * 1us);
    }
  });
}

TEST_F(CpuWorkers, ComputeInTheDefaultModeAndLeaveTheCallersAsItWas) {
  const auto in_default_mode = [] {
    volatile float tiny = FLT_MIN;
    volatile float half = tiny / 2;
    return half * 2 == FLT_MIN && 1 + tiny == 1;
  };
  std::jthread([&] {
    set_float_control(kFlushToZero);
    std::fesetround(FE_UPWARD);
    std::atomic<int> right = 0;
    // A new arena hands the mode of the thread that makes it to its workers.
    tbb::task_arena(2).execute([&] {
      EXPECT_TRUE(run_on_two_threads(*backend_, [&] { right += in_default_mode(); }));
      EXPECT_FALSE(in_default_mode());
    });
    submit(*backend_, [&](Queue&) { right += in_default_mode(); });
    EXPECT_EQ(right, 3);
    EXPECT_THROW(submit(*backend_, [](Queue&) { throw std::exception(); }), std::exception);
    EXPECT_FALSE(in_default_mode());
  }).join();
}

TEST_F(CpuThreads, AChildWorksThoughOtherThreadsWereInsideTheBackEndAtTheFork) {
#ifdef ACCY_SANITIZE
  GTEST_SKIP() << "AddressSanitizer's allocator may be locked at a fork";
#endif
  const auto compiles_and_runs = [&] {
    int out = 0;
    launch(*backend_, *build(*backend_, cpu_source("*(int*)words[0] = 5;")), &out);
    return out == 5 && runs_each_task_once(*backend_, 100);
  };
  ASSERT_TRUE(compiles_and_runs());
  const auto keep_busy = [&](const std::stop_token& stop) {
    while (!stop.stop_requested()) EXPECT_TRUE(compiles_and_runs());
  };
  const std::jthread first(keep_busy);
  const std::jthread second(keep_busy);
  for (int round = 0; round < 8; ++round) {
    std::this_thread::sleep_for(round * 1ms);
    const pid_t child = fork();
    if (child == 0) {
      alarm(60);
      _exit(compiles_and_runs() ? 0 : 1);
    }
    int status = -1;
    waitpid(child, &status, 0);
    ASSERT_EQ(status, 0);
  }
}

}  // namespace
}  // namespace accy::test
