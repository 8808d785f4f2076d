#include "runtime/tuning/check.hpp"
#include "runtime/tuning/selftest.hpp"
#include "tests/runtime/scripted.hpp"

namespace accy::test {
namespace {

using testing::Contains;
using testing::HasSubstr;
using Selection = ScriptedTest;

std::string outcome(const Choice& choice) {
  return formatted("{} by {}", choice.kernel, to_string(choice.selected_by));
}

TEST_F(Selection, TheModelChoosesWhenNothingIsKnown) {
  kernels["b_rival"].predicted_ns = 999;
  EXPECT_EQ(outcome(run_ones(*start())), "b_rival by model");
}

TEST_F(Selection, ARowDecidesForItsExactKeyOnly) {
  config.tables = {table_naming("b_rival")};
  const Choice choice = run_ones(*start());
  EXPECT_EQ(outcome(choice), "b_rival by table");
  EXPECT_THAT(choice.reasons, Contains(HasSubstr("table1.aqt")));
  EXPECT_EQ(outcome(run_ones(*start(), {}, 17)), "a_default by model");
  info.name = "another device";
  EXPECT_EQ(outcome(run_ones(*start())), "a_default by model");
}

TEST_F(Selection, TheLaterTableWinsUnlessItsKernelIsUnknownOrUnfit) {
  config.tables = {table_naming("z_general"), table_naming("b_rival"), table_naming("gone")};
  const Choice choice = run_ones(*start());
  EXPECT_EQ(outcome(choice), "b_rival by table");
  EXPECT_THAT(choice.reasons, Contains(HasSubstr("\"gone\" is unknown")));
  kernels["b_rival"].needs_alignment = 4096;
  EXPECT_EQ(outcome(run_ones(*start())), "z_general by table");
}

TEST_F(Selection, TheCallsPinComesBeforeTheSettingAndThatBeforeTables) {
  config.tables = {table_naming("a_default")};
  config.pins = "scale=b_rival";
  EXPECT_EQ(outcome(run_ones(*start())), "b_rival by pin");
  EXPECT_EQ(outcome(run_ones(*start(), {.kernel = "z_general"})), "z_general by pin");
}

TEST_F(Selection, ABadPinIsRefusedWithWhatFits) {
  kernels["b_rival"].needs_alignment = 4096;
  expect_refusal([&] { run_ones(*start(), {.kernel = "nope"}); },
                 {"accy scale", "\"nope\"", "unknown", "a_default, z_general"});
  expect_refusal([&] { run_ones(*start(), {.kernel = "b_rival"}); }, {"x is not aligned"});
  config.pins = "scal=a_default";
  expect_refusal([&] { start(); }, {"Config::pins", "\"scal\"", "scale"});
}

TEST_F(Selection, AKernelThatCannotCompileOrLoadGivesWayUnlessPinned) {
  kernels["a_default"].flaw = ScriptedKernel::Flaw::does_not_compile;
  kernels["b_rival"].flaw = ScriptedKernel::Flaw::does_not_load;
  const auto dispatcher = start();
  float x = 1;
  const auto plan = detail::Prepared::make(dispatcher, OwnedOp(Scale{}).view(),
                                           std::vector{view(&x, {1}), view(&x, {1})}, {});
  EXPECT_EQ(outcome(plan->explanation().choice), "z_general by last_resort");
  EXPECT_THAT(log, HasSubstr("scripted syntax error"));
  EXPECT_EQ(run_ones(*dispatcher).kernel, "z_general");
  EXPECT_EQ(compiles, 3) << "a failed compile is not repeated";
  expect_error([&] { run_ones(*dispatcher, {.kernel = "a_default"}); }, ErrorCode::compile_failed,
               {"scripted syntax error"});
}

TEST_F(Selection, WithCompilingOffOnlyCachedKernelsFit) {
  config.jit = false;
  expect_error([&] { run_ones(*start()); }, ErrorCode::missing_kernel, {"ACCY_JIT"});
  config.jit = true;
  run_ones(*start(), {.kernel = "b_rival"});
  config.jit = false;
  EXPECT_EQ(outcome(run_ones(*start())), "b_rival by model");
  EXPECT_EQ(compiles, 1);
}

TEST_F(Selection, KernelsCompiledForThePortableTargetServe) {
  info.target = "level 3";
  run_ones(*start());
  info.target = "exact features";
  info.portable_target = "level 3";
  run_ones(*start());
  EXPECT_EQ(compiles, 1);
  info.portable_target = "level 2";
  run_ones(*start());
  EXPECT_EQ(compiles, 2);
}

TEST_F(Selection, DeterministicIgnoresTablesTuningAndAlignment) {
  kernels["a_default"].reproducible = false;
  kernels["a_wide"] = {.predicted_ns = 1, .needs_alignment = 16};
  config.tables = {table_naming("z_general")};
  config.tune = Tune::blocking;
  const auto dispatcher = start();
  EXPECT_EQ(outcome(run_ones(*dispatcher, {.deterministic = true})), "b_rival by model");
  EXPECT_EQ(run_ones(*dispatcher, {.deterministic = true}, 9).kernel, "b_rival");
  EXPECT_EQ(dispatcher->context().stats().tuned, 0);
  EXPECT_EQ(run_ones(*dispatcher, {.kernel = "a_default", .deterministic = true}).kernel,
            "a_default");
  config.deterministic = true;
  EXPECT_EQ(run_ones(*start()).kernel, "b_rival");
}

TEST(Deterministic, IgnoresTheCacheSizesOfOneArchitecture) {
  Context context(Config{.cache_dir = "off"});
  const auto chosen = [&](Index m, Index n, Index k, Index l1_kib, Index l2_kib) {
    DeviceInfo device = describe_architecture("x86-64-v3");
    device.cpu.l1_bytes = l1_kib << 10;
    device.cpu.l2_bytes = l2_kib << 10;
    const std::vector layouts = {Layout::row_major(DType::f32, {m, k}),
                                 Layout::row_major(DType::f32, {k, n}),
                                 Layout::row_major(DType::f32, {m, n})};
    const Signature signature =
        Signature::of_layouts(context.family("matmul"), OwnedOp(Matmul{}).view(), layouts, device);
    return plan_checked(context, signature, Target(device), {.deterministic = true}, Goal::explain)
        .choice.kernel;
  };
  for (const Index m : {4, 48, 400}) {
    for (const Index n : {100, 1000}) {
      for (const Index k : {100, 1000}) {
        EXPECT_EQ(chosen(m, n, k, 32, 256), chosen(m, n, k, 48, 2048)) << m << ' ' << n << ' ' << k;
      }
    }
  }
}

TEST_F(Selection, ACheckIsRelativeToTheSizeOfTheRightAnswer) {
  tolerance = 1e-3;
  kernels["a_default"].error_factor = 1.0005;
  kernels["b_rival"].error_factor = 0;
  kernels["z_general"].error_factor = 1.01;
  const auto dispatcher = start();
  Context& context = dispatcher->context();
  // The first gives values as small as those of a long softmax, and far below the tolerance.
  for (const double factor : {1e-5, 1.0, 1e5}) {
    const std::vector<Verdict> verdicts =
        test_call(context, signature_of({.factor = factor}), context.backend(cpu()),
                  {"a_default", "b_rival", "z_general"}, 1);
    EXPECT_EQ(verdicts[0].failure, "") << factor;
    EXPECT_THAT(verdicts[1].failure, HasSubstr("out holds 0 instead")) << factor;
    EXPECT_NE(verdicts[2].failure, "") << factor;
  }
}

TEST_F(Selection, SelftestTellsRightFromWrongFromNeverRun) {
  kernels["b_rival"].flaw = ScriptedKernel::Flaw::skips_last;
  kernels["c_never"].needs_alignment = 4096;
  const auto dispatcher = start();
  Context& context = dispatcher->context();
  const std::vector<Verdict> verdicts =
      selftest(context, context.family("scale"), context.backend(cpu()), {.runs = 2});
  ASSERT_EQ(verdicts.size(), 4);
  EXPECT_EQ(verdicts[0].passed, 2);
  EXPECT_THAT(verdicts[1].failure, HasSubstr("out holds"));
  EXPECT_EQ(verdicts[2].passed, 0);
  EXPECT_EQ(verdicts[2].unfit, "x is not aligned");
}

}  // namespace
}  // namespace accy::test
