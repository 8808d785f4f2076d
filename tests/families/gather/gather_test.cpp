#include <limits>

#include "tests/harness/harness.hpp"

namespace accy {
namespace {

using test::Array;
using testing::Each;
using testing::ElementsAre;

using Indices = Array<std::int64_t>;

TEST(Gather, TakesAlongAnyAxis) {
  const Array<float> x({1, 2, 3, 4, 5, 6}, {2, 3});
  const auto out = Array<float>::filled({6}, 0);
  run(Gather{}, {x, Indices({1, -2}), out.tensor().reshape({2, 3})});
  EXPECT_THAT(out.values(), ElementsAre(4, 5, 6, 1, 2, 3));
  run(Gather{.axis = -1}, {x, Indices({2, -1, 0}, {3, 1}), out.tensor().reshape({2, 3, 1})});
  EXPECT_THAT(out.values(), ElementsAre(3, 3, 1, 6, 6, 4));
  run(Gather{.axis = 1}, {x, Indices({1}, {}), out.tensor().slice(0, 0, 2)});
  EXPECT_THAT(out.values(), ElementsAre(2, 5, 1, 6, 6, 4));
}

TEST(Gather, PermutesInPlace) {
  const Array<float> x({1, 2, 3});
  run(Gather{}, {x, Indices({2, 0, 1}), x});
  EXPECT_THAT(x.values(), ElementsAre(3, 1, 2));
}

TEST(Gather, BadIndicesAreErrors) {
  using Limits = std::numeric_limits<std::int64_t>;
  const auto x = Array<float>::filled({5, 4}, 1);
  // Long enough on the CPU for several tasks to check.
  const Index count = test::device() == cpu() ? 100'000 : 300;
  for (const std::int64_t bad : {Index{5}, Index{-6}, Limits::min(), Limits::max()}) {
    std::vector<std::int64_t> values(count, -5);
    const Index position = bad == 5 ? count - 1 : 77;
    values[position] = values.back() = bad;
    const Indices indices(values);
    const auto out = Array<float>::filled({count, 4}, 7);
    std::vector<float> expected(count * 4, test::device() == cpu() ? 7 : 1);
    for (const std::string& kernel : test::fitting_kernels(Gather{}, {x, indices, out})) {
      const auto call = [&] { run(Gather{}, {x, indices, out}, {.kernel = kernel}); };
      if (test::device() == cpu()) {
        test::expect_refusal(call,
                             {"gather", formatted("{} at position {},", bad, position), "size 5"});
      } else {
        call();
        test::expect_refusal([] { synchronize(test::device()); },
                             {"gather", formatted("holds {},", bad), "axis 0 of x has size 5"});
        for (const Index row : {position, count - 1}) std::fill_n(&expected[row * 4], 4, 0);
      }
      EXPECT_TRUE(out.values() == expected) << kernel;
    }
  }
}

TEST(Gather, NoIndexIsValidForAnEmptyAxis) {
  const Tensor empty = view(nullptr, DType::f32, {0}, test::device());
  const auto out = Array<float>::filled({1}, 7);
  const auto call = [&] { run(Gather{}, {empty, Indices({0}, {1}), out}); };
  if (test::device() == cpu()) return test::expect_refusal(call, {"size 0"});
  call();
  test::expect_refusal([&] { out.values(); }, {"size 0"});
  EXPECT_THAT(out.values(), Each(0));
}

TEST(Gather, IsRightOnBothSidesOfEachVector) {
  for (const Index n : {1, 3, 4, 8, 9, 100}) {
    test::expect_every_kernel_right(
        {Gather{},
         {Layout::row_major(DType::f32, {50, n}), Layout::row_major(DType::i64, {70}),
          Layout::row_major(DType::f32, {70, n})}});
  }
}

TEST(Gather, RefusesBadCalls) {
  const auto x = Array<float>::filled({2, 3}, 1);
  const auto out = Array<float>::filled({3}, 7);
  const Indices one({0}, {1});
  test::expect_refusal([&] { run(Gather{}, {x, one, out}); }, {"gather", "[1, 3]", "[3]"});
  test::expect_refusal([&] { run(Gather{}, {x, x, out}); }, {"i32 or i64", "f32"});
  test::expect_refusal([&] { run(Gather{.axis = 2}, {x, one, out}); }, {"axis"});
  EXPECT_THAT(out.values(), Each(7));
}

TEST(Gather, PassesSelftest) { test::expect_selftest_passes("gather", test::full() ? 40 : 1); }

TEST(TakeAlongAxis, GivesEachRowItsOwnIndices) {
  const Array<float> x({1, 2, 3, 4, 5, 6}, {2, 3});
  const auto out = Array<float>::filled({2, 2}, 0);
  run(TakeAlongAxis{}, {x, Indices({2, 0, -2, 1}, {2, 2}), out});
  EXPECT_THAT(out.values(), ElementsAre(3, 1, 5, 5));
  test::expect_refusal([&] { run(TakeAlongAxis{}, {x, Indices({0, 1}), out}); },
                       {"take-along-axis", "as many axes"});
  test::expect_refusal([&] { run(TakeAlongAxis{0}, {x, Indices::filled({2, 2}, 0), out}); },
                       {"all axes but 0 must broadcast"});
}

TEST(TakeAlongAxis, PassesSelftest) {
  test::expect_selftest_passes("take-along-axis", test::full() ? 40 : 1);
}

}  // namespace
}  // namespace accy
