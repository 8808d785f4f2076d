#include "runtime/tuning/tuner.hpp"

#include <future>
#include <thread>

#include "runtime/tuning/timing.hpp"
#include "tests/runtime/scripted.hpp"

namespace accy::test {
namespace {

using testing::HasSubstr;

std::optional<Record> judge(const std::vector<std::uint64_t>& medians) {
  std::vector<Timing> timings;
  timings.reserve(medians.size());
  for (const std::uint64_t ns : medians)
    timings.push_back({formatted("k{}", timings.size()), {ns}});
  return clear_winner(timings);
}

TEST(MarginRule, NeedsARunnerUpTwoPercentBehind) {
  EXPECT_EQ(judge({1200, 1000, 1500}), (Record{"k1", 1000, 1200, 1}));
  EXPECT_EQ(judge({1000, 1020}), (Record{"k0", 1000, 1020, 1}));
  EXPECT_EQ(judge({1000, 1019}), std::nullopt);
  EXPECT_EQ(judge({1000, 1010}), std::nullopt);
  EXPECT_EQ(judge({900}), std::nullopt);
  EXPECT_EQ(judge({0, 900}), std::nullopt) << "a median of zero is no measurement";
  EXPECT_EQ(judge({30, 30}), std::nullopt) << "equal times tie, though their margin is 0";
  EXPECT_EQ(judge({}), std::nullopt);
}

TEST(MarginRule, TwoEquallyGoodKernelsDisplaceABadDefault) {
  EXPECT_EQ(judge({2000, 1010, 1000}), (Record{"k1", 1000, 2000, 1}));
}

class Tuner : public ScriptedTest {
 protected:
  using Flaw = ScriptedKernel::Flaw;

  Tuner() {
    config.tune = Tune::blocking;
    kernels["b_rival"].times_ns = {500};
  }

  // What a new process chooses, and how many keys it tunes.
  std::string next_process() {
    const auto dispatcher = start();
    const Choice choice = run_ones(*dispatcher);
    return formatted("{} by {}, tuned {}", choice.kernel, to_string(choice.selected_by),
                     dispatcher->context().stats().tuned);
  }
};

TEST_F(Tuner, AStallThatUsesUpTheBudgetDoesNotPickTheWinner) {
  for (const int stalled : {0, 1, 2}) {
    int calls = 0;
    const auto stalling = [&](int /*repeats*/) {
      if (calls++ != stalled) return 1000.0;
      std::this_thread::sleep_for(std::chrono::milliseconds(200));
      return 2e8;
    };
    const std::vector<Runner> runners{{"default", stalling}, {"rival", [](int) { return 3000.0; }}};
    EXPECT_EQ(clear_winner(race(runners, 0.2, Losers::drop)).value().kernel, "default") << stalled;
  }
}

TEST_F(Tuner, WithNoTimeLeftOnlyAClearLoserGetsFewerThanThreeSamples) {
  int calls = 0;
  const std::vector<Runner> runners{{"default", [](int) { return 1000.0; }},
                                    {"lucky", [&](int) { return ++calls == 2 ? 900.0 : 1100.0; }},
                                    {"slow", [](int) { return 2000.0; }}};
  const std::vector<Timing> timings = race(runners, 0, Losers::drop);
  EXPECT_EQ(clear_winner(timings), (Record{"default", 1000, 1100, 3}));
  EXPECT_EQ(timings[2].samples_ns.size(), 1);
}

TEST_F(Tuner, OnlineOnlyThoseRunThatFitTheBudgetButARequestMeasuresAll) {
  config.log_level = LogLevel::info;
  kernels["a_default"].predicted_ns = 1e9;
  kernels["b_rival"].predicted_ns = 2e9;
  kernels["z_general"].predicted_ns = 3e9;
  // Each runs five times, and nine in the background.
  struct Case {
    Tune tune;
    double budget;
    int contenders;
  };
  for (const Case& c : {Case{Tune::blocking, 30, 3},
                        {Tune::blocking, 29, 2},
                        {Tune::blocking, 15, 2},
                        {Tune::background, 27, 2},
                        {Tune::background, 26, 0},
                        {Tune::blocking, 14, 0}}) {
    SCOPED_TRACE(c.budget);
    config.cache_dir = "off";
    config.tune = c.tune;
    config.tune_budget = c.budget;
    log.clear();
    const auto dispatcher = start();
    Context& context = dispatcher->context();
    run_ones(*dispatcher);
    wait_for_tuning(context);
    const Signature signature = signature_of();
    const auto result = current_result(context, Analysis(signature, info));
    EXPECT_EQ(result ? result->timings.size() : 0, c.contenders);
    EXPECT_EQ(log.find("raise ACCY_TUNE_BUDGET") != std::string::npos, c.contenders == 0);
    EXPECT_EQ(tune_offline(context, signature, context.backend(cpu())).timings.size(), 3);
  }
}

TEST_F(Tuner, PlanningOnlyReportsAMiss) {
  const auto dispatcher = start();
  Context& context = dispatcher->context();
  const PlannedCall call =
      plan_checked(context, signature_of(), context.backend(cpu()), {}, Goal::load);
  EXPECT_TRUE(call.is_miss);
  EXPECT_EQ(call.choice.kernel, "a_default");
  EXPECT_EQ(context.stats().tuned, 0);
}

TEST_F(Tuner, TheLeastBudgetStillTunesAQuickProblem) {
  config.tune_budget = 1e-9;
  EXPECT_EQ(next_process(), "b_rival by tuned, tuned 1");
}

TEST_F(Tuner, KeepsTheWinnerAcrossProcesses) {
  EXPECT_EQ(next_process(), "b_rival by tuned, tuned 1");
  EXPECT_EQ(next_process(), "b_rival by tuned, tuned 0");
  config.tune = Tune::off;
  EXPECT_EQ(next_process(), "b_rival by tuned, tuned 0");
  const Table exported = start()->context().results.winners();
  ASSERT_EQ(exported.size(), 1);
  EXPECT_EQ(exported.begin()->second.winner_ns, 500);
  EXPECT_EQ(exported.begin()->second.runner_up_ns, 1000);
}

TEST_F(Tuner, WorksWithoutACacheFolder) {
  config.cache_dir = "off";
  EXPECT_EQ(next_process(), "b_rival by tuned, tuned 1");
}

TEST_F(Tuner, RemembersATie) {
  for (auto& [name, kernel] : kernels) kernel.times_ns = {1000};
  EXPECT_EQ(next_process(), "a_default by model, tuned 1");
  EXPECT_EQ(next_process(), "a_default by model, tuned 0");
}

TEST_F(Tuner, ARowIsNoMiss) {
  config.tables = {table_naming("z_general")};
  EXPECT_EQ(next_process(), "z_general by table, tuned 0");
  config.tables = {table_naming("gone")};
  EXPECT_EQ(next_process(), "b_rival by tuned, tuned 1");
}

TEST_F(Tuner, AStaleResultCountsAsARowAndIsTunedAgain) {
  next_process();
  const std::function<void()> changes[] = {[&] { info.driver = "newer"; },
                                           [&] { compiler_identity = "compiler 2"; },
                                           [&] { kernels["c_new"] = {}; }};
  for (const auto& change : changes) {
    change();
    config.tune = Tune::off;
    EXPECT_EQ(next_process(), "b_rival by table, tuned 0");
    config.tune = Tune::blocking;
    EXPECT_EQ(next_process(), "b_rival by tuned, tuned 1");
  }
}

TEST_F(Tuner, AStaleRejectionLapsesOnceTheKernelIsVerifiedAgain) {
  kernels["b_rival"].flaw = Flaw::does_not_load;
  EXPECT_EQ(run_ones(*start(), {}, 1000).kernel, "a_default");
  info.driver = "newer";
  kernels["b_rival"].flaw = Flaw::none;
  EXPECT_EQ(run_ones(*start(), {}, 1100).kernel, "b_rival");

  // It may be at fault for that very size, so there it needs a tuning of its own.
  config.tune = Tune::off;
  EXPECT_EQ(run_ones(*start(), {}, 1000).kernel, "a_default");
  config.tune = Tune::blocking;
  EXPECT_EQ(run_ones(*start(), {}, 1000).kernel, "b_rival");
}

TEST_F(Tuner, ADamagedResultIsTunedAgain) {
  next_process();
  const auto dispatcher = start();
  const Store& store = dispatcher->context().store;
  for (const char* damage : {"", "{\"format\": 1}", "[1", "{\"format\": 2}"}) {
    store.write_note(store.note_names().at(0), damage);
    log.clear();
    EXPECT_EQ(next_process(), "b_rival by tuned, tuned 1");
    EXPECT_THAT(log, HasSubstr("ignoring the tuning result"));
  }
}

TEST_F(Tuner, ReadsAResultOfFormatOneUnderAnyName) {
  const auto dispatcher = start();
  const Store& store = dispatcher->context().store;
  store.write_note("0123456789abcdef.json", R"({"format": 1, "device": "d", "problem": "p",
    "key": {"device": "00000000000000a1", "family": "00000000000000b2",
            "operation": "ffffffffffffffff", "type": "bf16", "family_version": 3, "extents": [4, 5]},
    "driver": "", "compiler": "c", "candidates": "0000000000000001", "rejected": {},
    "timings": [{"kernel": "k", "samples_ns": [7, 8]}],
    "winner": {"kernel": "k", "winner_ns": 7, "runner_up_ns": 9, "samples": 2}})");
  const Table expected = {{{0xa1, 0xb2, ~0ULL, DType::bf16, 3, {4, 5}}, {"k", 7, 9, 2}}};
  EXPECT_EQ(dispatcher->context().results.winners(), expected);
}

TEST_F(Tuner, OneLuckySampleDoesNotWin) {
  kernels["a_default"].times_ns = {10000};
  kernels["b_rival"].times_ns = {12000, 5000, 12000, 12000, 12000, 12000, 12000};
  kernels["z_general"].times_ns = {90000};
  EXPECT_EQ(next_process(), "a_default by tuned, tuned 1");
}

TEST_F(Tuner, AFastKernelThatIsWrongOrBrokenCannotWin) {
  for (const Flaw flaw : {Flaw::skips_last, Flaw::does_not_compile, Flaw::does_not_load}) {
    compiler_identity += "+";
    log.clear();
    kernels["b_rival"].flaw = flaw;
    EXPECT_EQ(next_process(), "a_default by tuned, tuned 1");
    EXPECT_THAT(log, HasSubstr("rejected b_rival"));
  }
}

TEST_F(Tuner, AWrongDefaultStaysOutEvenWhenTheRestTie) {
  kernels["a_default"].flaw = Flaw::skips_last;
  kernels["z_general"].times_ns = {500};
  EXPECT_EQ(next_process(), "b_rival by model, tuned 1");
  EXPECT_EQ(next_process(), "b_rival by model, tuned 0");
}

TEST_F(Tuner, ASlowLastResortIsAskedOnlyToSettleADispute) {
  kernels["z_general"].predicted_ns = 1e15;
  EXPECT_EQ(next_process(), "b_rival by tuned, tuned 1");
  EXPECT_EQ(compiles, 2);

  compiler_identity = "compiler 2";
  kernels["a_default"] = {.predicted_ns = 1, .times_ns = {1}, .flaw = Flaw::skips_last};
  EXPECT_EQ(next_process(), "b_rival by model, tuned 1");
  EXPECT_THAT(log, HasSubstr("rejected a_default"));
}

TEST_F(Tuner, AKernelThatFaultedIsNotTriedByLaterProcesses) {
  info.kind = Device::Kind::cuda;
  kernels["b_rival"].flaw = Flaw::faults;
  expect_error([&] { next_process(); }, ErrorCode::device_lost, {"scripted fault"});
  EXPECT_EQ(next_process(), "a_default by tuned, tuned 1");
  EXPECT_THAT(log, HasSubstr("never returned"));
}

TEST_F(Tuner, AnotherHostsLaunchIsAFaultOnlyOnceItIsOld) {
  info.kind = Device::Kind::cuda;
  const Store store(config.cache_dir, 0, Log());
  for (const auto& [age, kernel] : {std::pair{0, "b_rival"}, {3600, "a_default"}}) {
    store.clear(true);
    kernels["b_rival"] = {.predicted_ns = 2000, .times_ns = {500}, .flaw = Flaw::faults};
    EXPECT_THROW(next_process(), Error);
    // Containers have the same process ids.
    store.write_note(store.note_names().at(0),
                     formatted("{} {} another-host", getpid(), std::time(nullptr) - age));
    kernels["b_rival"].flaw = Flaw::none;
    EXPECT_EQ(next_process(), formatted("{} by tuned, tuned 1", kernel));
  }
}

TEST_F(Tuner, AnotherRuntimesLaunchInProgressIsNoFault) {
  info.kind = Device::Kind::cuda;
  const auto prepare_anew = [&] {
    detail::Prepared::make(start(), OwnedOp(Scale{}).view(),
                           std::vector(2, view(nullptr, DType::f32, {8})), {});
  };
  std::future<void> other;
  bool interrupted = false;
  while_launching = [&] {
    if (last_launched != "a_default" || std::exchange(interrupted, true)) return;
    other = std::async(std::launch::async, prepare_anew);
    other.wait_for(std::chrono::milliseconds(200));
  };
  prepare_anew();
  other.get();
  EXPECT_EQ(log, "");
}

TEST_F(Tuner, NeverTouchesTheCallersTensors) {
  std::vector<float> data(8, 1);
  const Tensor tensor = view(data.data(), {8});
  const auto dispatcher = start();
  run_on(*dispatcher, {.factor = 0.5, .keep = 1}, {tensor, tensor});
  EXPECT_EQ(dispatcher->context().stats().tuned, 1);
  EXPECT_THAT(data, testing::Each(1.5));
}

TEST_F(Tuner, IsSkippedWithoutMemory) {
  out_of_memory = true;
  const auto dispatcher = start();
  for (int call = 0; call < 2; ++call) EXPECT_EQ(run_ones(*dispatcher).kernel, "a_default");
  EXPECT_EQ(dispatcher->context().stats().tuned, 0);
}

TEST_F(Tuner, ItsTensorsAndScratchTogetherTakeAtMostHalfOfTheDevice) {
  // Two tensors and the scratch have 32 bytes each.
  kernels["b_rival"].extra_scratch_bytes = 1024;
  free_device_bytes = 2 * (3 * 32 + 1024) - 1;
  EXPECT_EQ(next_process(), "a_default by model, tuned 0");
  free_device_bytes = 2 * (3 * 32 + 1024);
  EXPECT_EQ(next_process(), "b_rival by tuned, tuned 1");
}

TEST_F(Tuner, WaitsUntilACaptureHasEnded) {
  const auto dispatcher = start();
  capturing = true;
  EXPECT_EQ(run_ones(*dispatcher).kernel, "a_default");
  EXPECT_EQ(dispatcher->context().stats().tuned, 0);
  capturing = false;
  EXPECT_EQ(run_ones(*dispatcher).kernel, "b_rival");
}

TEST_F(Tuner, ThreadsThatMissOneKeyTuneItOnce) {
  const auto dispatcher = start();
  {
    std::vector<std::jthread> threads(8);
    for (std::jthread& thread : threads) {
      thread = std::jthread([&] {
        detail::Prepared::make(dispatcher, OwnedOp(Scale{}).view(),
                               std::vector(2, view(nullptr, DType::f32, {8})), {});
      });
    }
  }
  EXPECT_EQ(dispatcher->context().stats().tuned, 1);
}

TEST_F(Tuner, ContendersAreTheBestOfEachAlgorithmFirst) {
  for (int i = 0; i < 9; ++i) kernels[formatted("a_{}", i)].predicted_ns = 500 + i;
  kernels["c_hopeless"].predicted_ns = 1e6;
  const Signature signature = signature_of();
  const Analysis analysis(signature, info);
  std::vector<std::string> names;
  for (const Candidate* candidate : pick_contenders(analysis, 1)) names.push_back(candidate->name);
  EXPECT_EQ(joined(names), "a_0, a_1, a_2, a_3, a_4, a_5, b_rival, z_general");
}

}  // namespace
}  // namespace accy::test
