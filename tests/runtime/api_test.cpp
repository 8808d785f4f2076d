#include <limits>
#include <numeric>
#include <thread>

#include "support/file.hpp"
#include "tests/harness/float_control.hpp"
#include "tests/harness/harness.hpp"

namespace accy::test {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;

TEST(Api, CopiesAnyStridesToAndFromTheDevice) {
  const int host[] = {0, 1, 2, 3, 4, 5};
  const auto on_device = Array<int>::filled({3, 4}, -1);
  copy(view(host, {2, 3}).transpose(), on_device.tensor().slice(1, 3, -1, -2));
  EXPECT_THAT(on_device.values(), ElementsAre(-1, 3, -1, 0, -1, 4, -1, 1, -1, 5, -1, 2));
  int back[6] = {};
  copy(on_device.tensor().slice(1, 1, 4, 2), view(back, {3, 2}, {1, 3}));
  EXPECT_THAT(back, ElementsAre(3, 4, 5, 0, 1, 2));
  synchronize(device());

  expect_refusal([&] { copy(view(host, {6}), on_device); }, {"i32[6]", "i32[3, 4]"});
  expect_refusal([&] { copy(view(back, {6}), view(host, {6})); }, {"const"});
}

TEST(Api, BuffersMayBeEmptyButNotBeyondMemory) {
  const Buffer none = empty(DType::f64, {0, 5}, device());
  run(Copy{}, {none, none});
  expect_error([] { empty(DType::u8, {Index{1} << 56}, device()); }, ErrorCode::out_of_memory,
               {"accy empty"});
  expect_refusal([] { empty(DType::u8, {1}, cuda(99)); }, {"cuda:99"});
}

TEST(Api, AfterWarmingUpARecordedCallNeedsNoKernel) {
  const TemporaryFolder folder;
  const std::filesystem::path calls = folder.path() / "calls.txt";
  const Array<int> x({3, 1, 2});
  const auto sums = Array<int>::filled({3}, 0);
  const auto work = [&](const Runtime& runtime) {
    runtime.run(Copy{}, {x, sums});
    runtime.run(Scan{}, {sums, sums});
    EXPECT_THAT(sums.values(), ElementsAre(3, 4, 6));
  };
  const auto kernels_of = [](const Runtime& runtime) {
    return runtime.stats().compiled + runtime.stats().cache_hits;
  };
  const Runtime recording(Config{.record = calls});
  work(recording);

  const Runtime runtime(Config{});
  runtime.warm_up(calls);
  EXPECT_EQ(kernels_of(runtime), kernels_of(recording));
  work(runtime);
  EXPECT_EQ(kernels_of(runtime), kernels_of(recording));

  write_file(calls, "copy i32:3\nmatmul f32:2x3 f32:2x3\n");
  expect_refusal([&] { runtime.warm_up(calls); }, {"warm_up", "line 2", "inner sizes"});
  expect_error([&] { runtime.warm_up(folder.path() / "none.txt"); }, ErrorCode::io, {"none.txt"});
}

TEST(Api, AnOutputMayOverlapAnInput) {
  const Array<int> data({1, 2, 3, 4, 5});
  run(Scan{}, {data.tensor().slice(0, 0, 4), data.tensor().slice(0, 1, 5)});
  EXPECT_THAT(data.values(), ElementsAre(1, 1, 3, 6, 10));
  run(Copy{}, {data.tensor().slice(0, 4, -1, -1), data});
  EXPECT_THAT(data.values(), ElementsAre(10, 6, 3, 1, 1));
  run(Scan{}, {view(data.data() + 1, {5}, {0}, device()), data});
  EXPECT_THAT(data.values(), ElementsAre(6, 12, 18, 24, 30));
}

TEST(Api, OutputsMayInterleaveButNotOverlap) {
  const Array<int> keys({3, 1, 2});
  const Array<int> values({30, 10, 20});
  const auto out = Array<int>::filled({8}, 0);
  const auto every_other = [&](int first) { return view(out.data() + first, {3}, {2}, device()); };
  run(Sort{}, {keys, values, every_other(0), every_other(1)});
  EXPECT_THAT(out.values(), ElementsAre(1, 10, 2, 20, 3, 30, 0, 0));
  for (const int first : {0, 2}) {
    expect_refusal([&] { run(Sort{}, {keys, values, every_other(0), every_other(first)}); },
                   {"accy sort", "overlap"});
  }
  EXPECT_THAT(out.values(), ElementsAre(1, 10, 2, 20, 3, 30, 0, 0));
}

TEST(Api, APlanOutlivesItsRuntimeAndItsText) {
  const Tensor shape_only = view(nullptr, DType::i32, {4}, device());
  const Plan plan = [&] {
    const std::string combine = "b != 0 ? b : a                  ";
    return Runtime().prepare(Scan{.combine = combine}, {shape_only, shape_only});
  }();
  const std::string explanation = plan.explain();
  EXPECT_THAT(explanation, HasSubstr("selected by model"));

  const Array<int> x({7, 0, 9, 0, 0});
  const auto out = Array<int>::filled({4}, 0);
  const Buffer workspace = empty(DType::u8, {plan.workspace_bytes() + 1}, device());
  const RunOptions options{.workspace = {workspace.data(), plan.workspace_bytes()}};
  plan.run({x.tensor().slice(0, 0, 4), out}, options);
  EXPECT_THAT(out.values(), ElementsAre(7, 7, 9, 9));
  // Less aligned, and overlapping, which needs a copy that the workspace has no room for.
  plan.run({x.tensor().slice(0, 0, 4), x.tensor().slice(0, 1, 5)}, options);
  EXPECT_THAT(x.values(), ElementsAre(7, 7, 7, 9, 9));
  EXPECT_EQ(plan.explain(), explanation);

  expect_refusal([&] { plan.run({x, x}); }, {"i32[5]", "prepared for i32[4]"});
  expect_refusal([&] { plan.run({out}); }, {"2 tensors"});
  expect_refusal([&] { plan.run({shape_only, out}); }, {"null"});
}

// 1 @ 1, with the calling thread's control register set to `mode`.
template <class T>
T product_in_mode(std::uint64_t mode, const Matmul& op, bool prepared) {
  const auto one = Array<T>::filled({1, 1}, 1);
  const auto c = Array<T>::filled({1, 1}, 7);
  const Runtime runtime;
  const std::uint64_t before = float_control();
  set_float_control(mode);
  const std::uint64_t accepted = float_control();
  if (prepared) {
    runtime.prepare(op, {one, one, c}).run({one, one, c});
  } else {
    runtime.run(op, {one, one, c});
  }
  const std::uint64_t after = float_control();
  set_float_control(before);
  EXPECT_EQ(after, accepted);
  return c.values()[0];
}

TEST(Api, ScalarsAndLiteralsIgnoreTheCallersFloatingPointMode) {
  constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
  for (const bool prepared : {false, true}) {
    EXPECT_EQ(product_in_mode<double>(kFlushToZero, {.alpha = 1e-310}, prepared), 1e-310);
    EXPECT_EQ(product_in_mode<float>(kFlushToZero, {.alpha = 0x1p-140}, prepared), 0x1p-140F);
    EXPECT_EQ(product_in_mode<float>(kRoundDown, {.alpha = 0.1}, prepared), 0.1F);
    EXPECT_EQ(product_in_mode<float>(kRoundDown, {.epilogue = "x * 0.1"}, prepared), 0.1F);
    EXPECT_THAT(product_in_mode<float>(kTrapInvalid, {.alpha = kNan}, prepared), testing::IsNan());
  }
}

TEST(Api, AScopedPinHoldsOnItsThreadForItsScope) {
  const Array<int> x({1, 2, 3});
  const std::vector<std::string> kernels = fitting_kernels(Scan{}, {x, x});
  ASSERT_GE(kernels.size(), 2);
  const Runtime runtime(Config{.pins = "scan=" + kernels[0]});
  const auto explain = [&] { return runtime.prepare(Scan{}, {x, x}).explain(); };
  runtime.run(Scan{}, {x, x});
  {
    const ScopedPin outer("scan", "unknown");
    expect_refusal([&] { runtime.run(Scan{}, {x, x}); }, {"ScopedPin", kernels[0]});
    const ScopedPin inner("scan", kernels[1]);
    EXPECT_THAT(explain(), HasSubstr("a ScopedPin pins " + kernels[1]));
    std::thread([&] { EXPECT_THAT(explain(), HasSubstr("pins pins " + kernels[0])); }).join();
  }
  EXPECT_THAT(explain(), HasSubstr("pins pins " + kernels[0]));
  expect_refusal([] { const ScopedPin pin("scna", "x"); }, {"\"scna\"", "scan"});
}

TEST(Api, AFirstCallThatTunesRunsOnce) {
  const Runtime runtime(Config{.cache_dir = "off", .tune = Tune::blocking, .tune_budget = 0.01});
  const auto x = Array<int>::filled({300}, 1);
  runtime.run(Scan{}, {x, x});
  EXPECT_EQ(x.values().back(), 300);

  const Index n = device() == cpu() ? 256 : 64;
  const auto a = Array<float>::filled({n, n}, 1);
  const auto c = Array<float>::filled({n, n}, 1);
  runtime.run(Matmul{.beta = 1}, {a, a, c});
  EXPECT_THAT(c.values(), Each(n + 1));
  EXPECT_EQ(runtime.stats().tuned, 2);
}

TEST(Api, ThreadsMixColdAndWarmCalls) {
  const Runtime runtime;
  std::vector<std::jthread> threads(8);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (int call = 0; call < 40; ++call) {
        std::vector<int> expected(100 + call % 10);
        std::iota(expected.begin(), expected.end(), 1);
        const auto x = Array<int>::filled({expected.size()}, 1);
        runtime.run(Scan{}, {x, x});
        ASSERT_EQ(x.values(), expected);
      }
    });
  }
}

}  // namespace
}  // namespace accy::test
