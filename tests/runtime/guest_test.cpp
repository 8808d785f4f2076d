// The application's log sink may do anything, and its threads may fork at any moment.
#include <sys/wait.h>
#include <unistd.h>

#include <future>
#include <latch>
#include <thread>

#include "support/process.hpp"
#include "tests/runtime/scripted.hpp"

namespace accy::test {
namespace {

class Guest : public ScriptedTest {
 protected:
  Guest() { config.log_level = LogLevel::debug; }

  static bool doubles(detail::Dispatcher& dispatcher, int length) {
    std::vector<float> x(length, 1);
    run_on(dispatcher, {.factor = 2}, {view(x.data(), {length}), view(x.data(), {length})});
    return x == std::vector<float>(length, 2);
  }

  // A child that hangs is ended by the alarm.
  static int status_of_child(const std::function<bool()>& body) {
    const pid_t child = fork();
    if (child == 0) {
      alarm(120);
      _exit(body() ? 0 : 1);
    }
    int status = -1;
    waitpid(child, &status, 0);
    return status;
  }
};

TEST_F(Guest, ALogSinkMayCallItsOwnRuntimeFromACompileOrATuning) {
  for (const Tune tune : {Tune::off, Tune::blocking, Tune::background}) {
    std::shared_ptr<detail::Dispatcher> dispatcher;
    std::atomic<int> inside = 0;
    int calls = 0;
    config.tune = tune;
    config.cache_dir = "off";
    config.log_sink = [&](LogLevel, std::string_view) {
      EXPECT_EQ(++inside, 1);
      // The call that is being planned, and one that needs a tuning of its own.
      EXPECT_TRUE(doubles(*dispatcher, 8) && doubles(*dispatcher, 1000));
      dispatcher->planner().wait_for_tuning();
      ++calls;
      --inside;
    };
    dispatcher = start();
    EXPECT_TRUE(doubles(*dispatcher, 8));
    dispatcher->planner().wait_for_tuning();
    EXPECT_GE(calls, 2);
    EXPECT_EQ(dispatcher->planner().stats().tuned, tune == Tune::off ? 0 : 1);
  }
}

TEST_F(Guest, ALogSinkThatThrowsFailsNoCall) {
  config.log_sink = [](LogLevel, std::string_view) { throw 1; };
  EXPECT_TRUE(doubles(*start(), 8));
}

// As Python's would, waiting for the interpreter's lock.
TEST_F(Guest, ALogSinkThatIsStuckHoldsUpNoCallAndNoFork) {
  std::latch stuck(1);
  std::latch released(1);
  config.tune = Tune::background;
  config.log_sink = [&](LogLevel, std::string_view message) {
    log.append(message) += '\n';
    if (!message.starts_with("tuned") || released.try_wait()) return;
    stuck.count_down();
    released.wait();
  };
  const auto dispatcher = start();
  EXPECT_TRUE(doubles(*dispatcher, 8));
  stuck.wait();
  EXPECT_TRUE(doubles(*dispatcher, 9));
  EXPECT_EQ(status_of_child([&] {
              return doubles(*dispatcher, 10) && log.find("f32[10]") != std::string::npos;
            }),
            0);
  released.count_down();
  dispatcher->planner().wait_for_tuning();
  EXPECT_THAT(log, testing::HasSubstr("f32[9]"));
}

TEST_F(Guest, ALogSinkMayWaitForAnotherThreadsBlockingTuning) {
  config.tune = Tune::blocking;
  config.log_level = LogLevel::info;
  config.threads = 3;
  // So that each contender is compiled by a thread of its own.
  std::latch compiling(3);
  while_compiling = [&] { compiling.arrive_and_wait(); };
  std::shared_ptr<detail::Dispatcher> dispatcher;
  std::future<bool> other;
  config.log_sink = [&](LogLevel, std::string_view) {
    if (other.valid()) return;
    other = std::async(std::launch::async, [&] { return doubles(*dispatcher, 1000); });
    EXPECT_EQ(other.wait_for(std::chrono::seconds(30)), std::future_status::ready);
  };
  dispatcher = start();
  EXPECT_TRUE(doubles(*dispatcher, 8));
  EXPECT_TRUE(other.get());
  EXPECT_EQ(dispatcher->planner().stats().tuned, 2);
}

TEST_F(Guest, AForkWaitsForAMutexAndItsHolderMayTakeAnother) {
  Mutex outer;
  Mutex inner;
  std::latch held(1);
  bool finished = false;
  const std::jthread holder([&] {
    const std::lock_guard first(outer);
    held.count_down();
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
    const std::lock_guard second(inner);
    finished = true;
  });
  held.wait();
  EXPECT_EQ(status_of_child([&] {
              const std::lock_guard lock(outer);
              return finished;
            }),
            0);
}

TEST_F(Guest, AChildMakesALastingValueThatItsParentWasStillMaking) {
  constinit static NoDestructor<int> value;
  std::latch begun(1);
  std::latch released(1);
  const std::jthread maker([&] {
    value.get([&] {
      begun.count_down();
      released.wait();
      return 1;
    });
  });
  begun.wait();
  EXPECT_EQ(status_of_child([] { return value.get([] { return 2; }) == 2; }), 0);
  released.count_down();
  EXPECT_EQ(value.get([] { return 3; }), 1);
}

}  // namespace
}  // namespace accy::test
