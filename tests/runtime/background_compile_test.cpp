// ACCY_JIT=background: a call runs what is at hand, and the better kernel is swapped in.
#include <latch>
#include <thread>

#include "tests/runtime/scripted.hpp"

namespace accy::test {
namespace {

using testing::HasSubstr;

class BackgroundCompile : public ScriptedTest {
 protected:
  BackgroundCompile() {
    config.background_compile = true;
    while_compiling = [this] { own_compiles += std::this_thread::get_id() == caller_ ? 1 : 0; };
  }

  // As an earlier process would.
  void cache(const char* kernel) {
    run_ones(*start(), {.kernel = kernel});
    own_compiles = 0;
  }

  // The kernel of a first call, that of one after the compile, and how many the caller waited for.
  std::string before_and_after(const RunOptions& options = {}) {
    const auto dispatcher = start();
    const std::string before = run_ones(*dispatcher, options).kernel;
    wait_for_tuning(dispatcher->context());
    const std::string after = run_ones(*dispatcher, options).kernel;
    EXPECT_EQ(dispatcher->context().stats().planned, 1) << "the swap is not the caller's work";
    return formatted("{} then {}, waited for {}", before, after, own_compiles.exchange(0));
  }

  std::atomic<int> own_compiles = 0;

 private:
  std::thread::id caller_ = std::this_thread::get_id();
};

TEST_F(BackgroundCompile, RunsTheBestAtHandAndThenSwaps) {
  cache("z_general");
  cache("b_rival");
  EXPECT_EQ(before_and_after(), "b_rival then a_default, waited for 0");
  EXPECT_EQ(before_and_after(), "a_default then a_default, waited for 0");
  EXPECT_EQ(log, "");
}

TEST_F(BackgroundCompile, WaitsForTheChosenKernelIfNoneIsAtHand) {
  EXPECT_EQ(before_and_after(), "a_default then a_default, waited for 1");
  EXPECT_EQ(compiles, 1);
}

TEST_F(BackgroundCompile, NewSizesDoNotWaitForACompileUnderWay) {
  cache("z_general");
  std::latch begun(1);
  std::latch released(1);
  while_compiling = [&] {
    begun.count_down();
    released.wait();
  };
  const auto dispatcher = start();
  run_ones(*dispatcher, {}, 1);
  begun.wait();
  for (int length = 1; length < 9; ++length) {
    EXPECT_EQ(run_ones(*dispatcher, {}, length).kernel, "z_general");
  }
  released.count_down();
  wait_for_tuning(dispatcher->context());
  for (int length = 1; length < 9; ++length) {
    EXPECT_EQ(run_ones(*dispatcher, {}, length).kernel, "a_default");
  }
  EXPECT_EQ(compiles, 2);
}

TEST_F(BackgroundCompile, AFailedCompileIsLoggedAndLosesNothing) {
  kernels["a_default"].flaw = ScriptedKernel::Flaw::does_not_compile;
  kernels["a_slow"] = {.predicted_ns = 8000};
  cache("b_rival");
  EXPECT_EQ(before_and_after(), "b_rival then b_rival, waited for 0");
  EXPECT_THAT(log, HasSubstr("scripted syntax error"));
}

TEST_F(BackgroundCompile, PinnedAndDeterministicCallsWait) {
  cache("z_general");
  EXPECT_EQ(before_and_after({.kernel = "b_rival"}), "b_rival then b_rival, waited for 1");
  EXPECT_EQ(before_and_after({.deterministic = true}), "a_default then a_default, waited for 1");
}

TEST_F(BackgroundCompile, PrepareWaits) {
  cache("z_general");
  const auto plan = detail::Prepared::make(start(), OwnedOp(Scale{}).view(),
                                           std::vector(2, view(nullptr, DType::f32, {8})), {});
  EXPECT_EQ(plan->explanation().choice.kernel, "a_default");
  EXPECT_EQ(own_compiles, 1);
}

TEST_F(BackgroundCompile, ATuningStillFollows) {
  config.tune = Tune::background;
  kernels["b_rival"].times_ns = {500};
  cache("z_general");
  EXPECT_EQ(before_and_after(), "z_general then b_rival, waited for 0");
}

TEST_F(BackgroundCompile, ABlockingTuningIsNotWaitedForEither) {
  config.tune = Tune::blocking;
  kernels["b_rival"].times_ns = {500};
  cache("z_general");
  EXPECT_EQ(before_and_after(), "z_general then b_rival, waited for 0");
}

TEST_F(BackgroundCompile, StartsAfterAGraphsCapture) {
  cache("z_general");
  const auto dispatcher = start();
  capturing = true;
  EXPECT_EQ(run_ones(*dispatcher).kernel, "z_general");
  wait_for_tuning(dispatcher->context());
  EXPECT_EQ(compiles, 1);
  capturing = false;
  run_ones(*dispatcher);
  wait_for_tuning(dispatcher->context());
  EXPECT_EQ(run_ones(*dispatcher).kernel, "a_default");
}

}  // namespace
}  // namespace accy::test
