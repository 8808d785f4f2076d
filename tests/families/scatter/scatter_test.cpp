#include <cmath>
#include <limits>

#include "tests/harness/harness.hpp"

namespace accy {
namespace {

using test::Array;
using testing::ElementsAre;

using Indices = Array<std::int64_t>;

// Calls expect(out's values) after each candidate has scattered into the initial ones.
template <class T, class Expect>
void for_each_kernel(const Scatter& op, const Tensor& values, const Tensor& indices,
                     const std::vector<T>& initial, Expect expect) {
  for (const std::string& kernel : test::fitting_kernels(op, {values, indices, Array(initial)})) {
    SCOPED_TRACE(kernel);
    const Array out(initial);
    run(op, {values, indices, out}, {.kernel = kernel});
    expect(out.values());
  }
}

TEST(Scatter, JoinsValuesInOrderAndLeavesTheRest) {
  struct Case {
    const char* why;
    const char* combine;
    std::vector<float> expected;
  };
  const Case cases[] = {{"the last wins", "", {2, -0.0F, 4}},
                        {"out is the first term", "sum", {12, -0.0F, 38}},
                        {"it is not associative", "a * 10 + b", {102, -0.0F, 30134}}};
  for (const Case& c : cases) {
    SCOPED_TRACE(c.why);
    for_each_kernel<float>({.combine = c.combine}, Array<float>({1, 2, 3, 4}),
                           Indices({2, 0, -1, 2}), {10, -0.0F, 30}, [&](const auto& out) {
                             EXPECT_EQ(out, c.expected);
                             EXPECT_TRUE(std::signbit(out[1]));
                           });
  }
}

// Added one by one in the accumulator, such terms would be off by over a hundred times the bound.
template <class T>
void expect_accurate_on_one_key(double bound) {
  const Index count = test::device() == cpu() ? 1 << 20 : 5000;
  const T term = std::numeric_limits<T>::epsilon() * T(0.49);
  const long double exact = 1 + static_cast<long double>(term) * count;
  for_each_kernel<T>({.combine = "sum"}, Array<T>::filled({}, term), Indices::filled({count}, 1),
                     {5, 1}, [&](const auto& out) {
                       EXPECT_EQ(out[0], 5);
                       EXPECT_LT(std::abs(out[1] - exact), bound);
                     });
}

TEST(Scatter, SumsAreAccurateOnOneHotKey) {
  expect_accurate_on_one_key<float>(1e-6);
  expect_accurate_on_one_key<double>(2e-15);
}

TEST(Scatter, InfinitiesSurviveASum) {
  for_each_kernel<double>(
      {.combine = "sum"}, Array<double>({HUGE_VAL, 1, 2, -HUGE_VAL}), Indices({0, 0, 1, 1}), {1, 1},
      [](const auto& out) { EXPECT_THAT(out, ElementsAre(HUGE_VAL, -HUGE_VAL)); });
}

TEST(Scatter, ComparesOutInItsOwnSign) {
  constexpr std::uint64_t kLarge = (std::uint64_t{1} << 63) + 5;
  for_each_kernel<std::uint64_t>(
      {.combine = "max"}, Array<std::int64_t>({5, 5}), Indices({0, 1}), {kLarge, 1},
      [&](const auto& out) { EXPECT_THAT(out, ElementsAre(kLarge, 5)); });
  for_each_kernel<int>({.combine = "min"}, Array<std::uint64_t>({1, 2}), Indices({0, 1}), {-5, 3},
                       [](const auto& out) { EXPECT_THAT(out, ElementsAre(-5, 2)); });
}

TEST(Scatter, BadIndicesAreErrors) {
  using Limits = std::numeric_limits<std::int64_t>;
  const Scatter op{.combine = "sum"};
  const auto one = Array<int>::filled({}, 1);
  for (const std::int64_t bad : {Index{3}, Index{-4}, Limits::min(), Limits::max()}) {
    const Indices indices({0, -3, bad, 2});
    for (const std::string& kernel :
         test::fitting_kernels(op, {one, indices, Array<int>::filled({3}, 7)})) {
      const auto out = Array<int>::filled({3}, 7);
      const auto call = [&] { run(op, {one, indices, out}, {.kernel = kernel}); };
      if (test::device() == cpu()) {
        test::expect_refusal(call, {"scatter", formatted("{} at position 2,", bad), "size 3"});
        EXPECT_THAT(out.values(), ElementsAre(7, 7, 7)) << kernel;
      } else {
        call();
        test::expect_refusal([] { synchronize(test::device()); },
                             {"scatter", formatted("holds {},", bad), "axis 0 of out has size 3"});
        EXPECT_THAT(out.values(), ElementsAre(9, 7, 8)) << kernel;
      }
    }
  }
}

TEST(Scatter, ScratchDoesNotGrowWithOut) {
  const Tensor vast = view(nullptr, DType::f32, {Index{1} << 15}, test::device());
  const Plan plan = prepare(Scatter{.combine = "sum"},
                            {Array<float>::filled({100}, 1), Indices::filled({100}, 1), vast});
  EXPECT_LT(plan.workspace_bytes(), 1 << 14);
}

TEST(Scatter, TablesOfShortRowsAreNotPadded) {
  if (test::device() != cpu()) GTEST_SKIP();
  const Tensor pairs = view(nullptr, DType::f16, {1 << 20, 2});
  const Plan plan = prepare(Scatter{.axis = 1, .combine = "sum"}, {pairs, Indices({1, 1}), pairs},
                            {.kernel = "table"});
  EXPECT_LE(plan.workspace_bytes(), 17 << 20);
}

TEST(Scatter, IsRightWhenThreadsOrLevelsShareTheWork) {
  const auto expect_right = [](std::string_view combine, Index count, Index keys, Index columns) {
    test::expect_every_kernel_right(
        {Scatter{.combine = combine},
         {Layout::row_major(DType::f32, {count, columns}), Layout::row_major(DType::i64, {count}),
          Layout::row_major(DType::f32, {keys, columns})}});
  };
  if (test::device() != cpu()) return expect_right("sum", 4500, 2, 1);
  expect_right("sum", 100'000, 50'000, 1);
  expect_right("sum", 100, 30, 1100);
  expect_right("", 5000, 3000, 40);
}

TEST(Scatter, RefusesBadCalls) {
  const auto x = Array<float>::filled({3}, 1);
  const Indices two({0, 1});
  const Tensor none = x.tensor().slice(0, 0, 0);
  test::expect_refusal([&] { run(Scatter{}, {x, two, x}); }, {"scatter", "broadcast", "[2]"});
  test::expect_refusal([&] { run(Scatter{}, {x, x, x}); }, {"i32 or i64", "f32"});
  test::expect_refusal([&] { run(Scatter{.combine = "mean"}, {two, two, x}); }, {"combine"});
  test::expect_refusal([&] { run(Scatter{}, {two, two, none}); }, {"axis 0 of out has size 0"});
  test::expect_refusal([&] { outputs_of(Scatter{}, {x, two}); }, {"out must be given"});
  run(Scatter{}, {none, two.tensor().slice(0, 0, 0), x});
  EXPECT_THAT(x.values(), ElementsAre(1, 1, 1));
}

TEST(Scatter, PassesSelftest) { test::expect_selftest_passes("scatter", test::full() ? 40 : 1); }

}  // namespace
}  // namespace accy
