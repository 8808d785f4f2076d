#include "runtime/base/background.hpp"

#include <sys/resource.h>
#include <sys/wait.h>

#include <latch>
#include <thread>

#include "support/cores.hpp"
#include "support/file.hpp"
#include "tests/runtime/scripted.hpp"

namespace accy::test {
namespace {

class Background : public ScriptedTest {
 protected:
  Background() {
    config.tune = Tune::background;
    kernels["b_rival"].times_ns = {500};
  }

  // The kernel of a first call, that of one after the tuning, and how many keys were tuned.
  std::string before_and_after() {
    const auto dispatcher = start();
    const std::string before = run_ones(*dispatcher).kernel;
    wait_for_tuning(dispatcher->context());
    const std::string after = run_ones(*dispatcher).kernel;
    const Stats stats = dispatcher->context().stats();
    EXPECT_EQ(stats.planned, 1) << "the swap is not the caller's work";
    return formatted("{} then {}, tuned {}", before, after, stats.tuned);
  }
};

TEST_F(Background, AnswersWithTheModelThenSwapsAndASecondProcessTunesNothing) {
  const std::thread::id caller = std::this_thread::get_id();
  std::atomic<int> own_compiles = 0;
  while_compiling = [&] { own_compiles += std::this_thread::get_id() == caller ? 1 : 0; };
  EXPECT_EQ(before_and_after(), "a_default then b_rival, tuned 1");
  EXPECT_EQ(own_compiles, 1);
  EXPECT_EQ(before_and_after(), "b_rival then b_rival, tuned 0");
}

TEST_F(Background, KeepsNoWinnerUnlessTwoPassesAgree) {
  // A pass takes 32 timings of each: one to warm up, and its rounds.
  int pass = 0;
  for (const char* name : {"b_rival", "z_general", "a_default"}) {
    kernels[name].times_ns.assign(96, 1100);
    std::fill_n(kernels[name].times_ns.begin() + 32 * pass++, 32, 1000);
  }
  EXPECT_EQ(before_and_after(), "a_default then a_default, tuned 1");
  EXPECT_EQ(start()->context().results.winners().size(), 0);
  EXPECT_EQ(before_and_after(), "a_default then a_default, tuned 0");
}

TEST_F(Background, NearbyShapesShareOneTuningAndAllSwap) {
  const auto dispatcher = start();
  for (int length = 100; length < 110; ++length) run_ones(*dispatcher, {}, length);
  wait_for_tuning(dispatcher->context());
  EXPECT_EQ(dispatcher->context().stats().tuned, 1);
  EXPECT_EQ(run_ones(*dispatcher, {}, 109).kernel, "b_rival");
}

TEST_F(Background, APreparedPlanAndASufficientWorkspaceStayAsTheyWere) {
  kernels["b_rival"].extra_scratch_bytes = 4096;
  const auto dispatcher = start();
  std::vector<float> data(16);
  const std::vector tensors{view(data.data(), {8}), view(data.data() + 8, {8})};
  std::latch called(1);
  background::submit(&dispatcher->context(), [&](background::Job&) { called.wait(); });
  const auto plan = detail::Prepared::make(dispatcher, OwnedOp(Scale{}).view(), tensors, {});
  std::vector<char> bytes(plan->explanation().workspace_bytes);
  const RunOptions options{.workspace = {bytes.data(), bytes.size()}};
  run_ones(*dispatcher, options);
  called.count_down();
  wait_for_tuning(dispatcher->context());

  plan->run(tensors, {});
  EXPECT_EQ(last_launched, "a_default");
  EXPECT_EQ(run_ones(*dispatcher, options).kernel, "a_default");
  EXPECT_EQ(run_ones(*dispatcher).kernel, "b_rival");
}

TEST_F(Background, AWorkspaceSizedBeforeATuningServesACallPlannedAfterIt) {
  kernels["b_rival"].extra_scratch_bytes = 4096;
  const auto dispatcher = start();
  const auto plan = detail::Prepared::make(dispatcher, OwnedOp(Scale{}).view(),
                                           std::vector(2, view(nullptr, DType::f32, {8})), {});
  std::vector<char> bytes(plan->explanation().workspace_bytes);
  wait_for_tuning(dispatcher->context());
  EXPECT_EQ(run_ones(*dispatcher, {.workspace = {bytes.data(), bytes.size()}}).kernel, "b_rival");
}

TEST_F(Background, StartsNothingDuringCaptureOrWithoutMemory) {
  const auto dispatcher = start();
  capturing = true;
  run_ones(*dispatcher);
  wait_for_tuning(dispatcher->context());
  capturing = false;
  out_of_memory = true;
  for (int call = 0; call < 2; ++call) {
    EXPECT_EQ(run_ones(*dispatcher).kernel, "a_default");
    wait_for_tuning(dispatcher->context());
  }
  EXPECT_EQ(dispatcher->context().stats().tuned, 0);
  EXPECT_EQ(compiles, 1);
}

// Work aside that goes on until it is released.
struct Stuck {
  static std::shared_ptr<Stuck> start(const void* owner) {
    auto stuck = std::make_shared<Stuck>();
    background::submit(owner, [stuck](background::Job& job) {
      const auto work = [stuck] {
        stuck->niceness = getpriority(PRIO_PROCESS, gettid());
        stuck->begun.count_down();
        stuck->released.wait();
      };
      job.aside(work, background::AtExit::abandon);
      stuck->went_on = true;
    });
    stuck->begun.wait();
    return stuck;
  }

  int niceness = 0;
  std::latch begun{1};
  std::latch released{1};
  std::atomic<bool> went_on = false;
};

TEST_F(Background, ARuntimesEndWaitsForNoCompileAndDropsItsJobs) {
  auto dispatcher = start();
  const auto stuck = Stuck::start(&dispatcher->context());
  EXPECT_EQ(stuck->niceness, std::min(getpriority(PRIO_PROCESS, gettid()) + 10, 19));
  run_ones(*dispatcher);
  dispatcher.reset();
  stuck->released.count_down();
  EXPECT_FALSE(stuck->went_on);
  EXPECT_EQ(before_and_after(), "a_default then b_rival, tuned 1");
}

TEST_F(Background, AForkedChildHasNoJobsAndTheParentsGoOn) {
  const auto dispatcher = start();
  const auto stuck = Stuck::start(&dispatcher->context());
  run_ones(*dispatcher);
  const pid_t child = fork();
  if (child == 0) {
    wait_for_tuning(dispatcher->context());
    _exit(run_ones(*dispatcher).kernel == "a_default" ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  stuck->released.count_down();
  wait_for_tuning(dispatcher->context());
  EXPECT_EQ(run_ones(*dispatcher).kernel, "b_rival");
}

TEST(HostMemory, IsTheLeastOfTheMachinesAndEachControlGroups) {
  const TemporaryFolder root;
  const auto put = [&](const char* name, std::string_view text) {
    std::filesystem::create_directories((root.path() / name).parent_path());
    write_file(root.path() / name, text);
  };
  put("proc/meminfo", "MemTotal: 64 kB\nMemFree: 1 kB\nMemAvailable: 8 kB\n");
  put("proc/self/cgroup", "0::/job/task\n");
  put("sys/fs/cgroup/job/task/memory.max", "max\n");
  EXPECT_EQ(free_host_bytes(root.path()), 8192);
  put("sys/fs/cgroup/job/memory.max", "5000\n");
  put("sys/fs/cgroup/job/memory.current", "4000\n");
  put("sys/fs/cgroup/job/memory.stat", "anon 3700\ninactive_file 300\n");
  EXPECT_EQ(free_host_bytes(root.path()), 1300);
  put("proc/self/cgroup", "3:cpu:/job\n2:memory:/hidden\n");
  put("sys/fs/cgroup/memory/memory.limit_in_bytes", "700\n");
  put("sys/fs/cgroup/memory/memory.usage_in_bytes", "100\n");
  EXPECT_EQ(free_host_bytes(root.path()), 600);
}

}  // namespace
}  // namespace accy::test
