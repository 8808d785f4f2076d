// The application's log sink may throw or block, and its threads may fork at any moment.
#include <sys/wait.h>
#include <unistd.h>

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
  wait_for_tuning(dispatcher->context());
  EXPECT_THAT(log, testing::HasSubstr("f32[9]"));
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
