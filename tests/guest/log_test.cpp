// A log sink that calls accy is refused, on whichever thread and under whichever lock it runs.
#include "tests/guest/host.hpp"

namespace accy::test {
namespace {

constexpr const char* kSinkRefusal = "a log sink cannot call accy";

TEST(GuestLog, ASinksCallsAreRefusedFromACompileOrATuning) {
  for (const Tune tune : {Tune::off, Tune::blocking, Tune::background}) {
    in_child([tune] {
      const std::vector<int> from(8, 7);
      std::vector<int> to(8);
      const std::vector<Tensor> tensors{view(from.data(), {8}), view(to.data(), {8})};
      const Plan plan = Runtime().prepare(Copy{}, tensors);
      std::optional<Runtime> runtime;
      int messages = 0;
      Config config;
      config.cache_dir = "off";
      config.tune = tune;
      config.tune_budget = 1e-6;
      config.log_level = LogLevel::debug;
      config.log_sink = [&](LogLevel, std::string_view) {
        if (!runtime) return;
        ++messages;
        const std::function<void()> calls[] = {
            [&] { runtime->run(Copy{}, tensors); }, [&] { runtime->prepare(Scan{}, tensors); },
            [&] { runtime->wait_for_tuning(); },    [&] { plan.run(tensors); },
            [&] { run(Copy{}, tensors); },          [] { const Runtime another; }};
        for (const auto& call : calls) {
          expect_error(call, ErrorCode::invalid_argument, {kSinkRefusal});
        }
      };
      runtime.emplace(config);
      runtime->run(Copy{}, tensors);
      runtime->wait_for_tuning();
      EXPECT_EQ(to, from);
      EXPECT_GE(messages, 2);
    });
  }
}

TEST(GuestLog, ARefusalThatEscapesTheSinkIsPrintedOnceAndFailsNoCall) {
  in_child([] {
    const std::vector<int> from(8, 7);
    std::vector<int> to(8);
    const Runtime runtime({.log_level = LogLevel::debug,
                           .log_sink = [](LogLevel, std::string_view) { wait_for_tuning(); }});
    testing::internal::CaptureStderr();
    runtime.run(Copy{}, {view(from.data(), {8}), view(to.data(), {8})});
    const std::string printed = testing::internal::GetCapturedStderr();
    EXPECT_THAT(printed, testing::HasSubstr(kSinkRefusal));
    EXPECT_EQ(std::ranges::count(printed, '\n'), 1);
    EXPECT_EQ(to, from);
  });
}

}  // namespace
}  // namespace accy::test
