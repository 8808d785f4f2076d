#include <bit>
#include <cmath>

#include "tests/harness/harness.hpp"

namespace accy {
namespace {

using test::Array;
using testing::Each;
using testing::ElementsAre;

void expect_reduce_right(const Reduce& reduce, const Layout& x, const Dims& out) {
  SCOPED_TRACE(formatted("{} over {}", x, reduce.axes));
  test::expect_every_kernel_right({reduce, {x, Layout::row_major(x.dtype, out)}});
}

TEST(Reduce, DropsOrKeepsAnySetOfAxes) {
  const Array<float> x({0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11}, {2, 3, 2});
  const auto out = Array<float>::filled({3}, NAN);
  run(Reduce{.axes = {-1, 0}}, {x, out});
  EXPECT_THAT(out.values(), ElementsAre(14, 22, 30));
  run(Reduce{.axes = {0, 2}}, {x.tensor().slice(1, 2, -1, -1), out.tensor().reshape({1, 3, 1})});
  EXPECT_THAT(out.values(), ElementsAre(30, 22, 14));
  run(Reduce{}, {x, view(out.data(), {}, test::device())});
  EXPECT_THAT(out.values(), ElementsAre(66, 22, 14));
}

TEST(Reduce, JoinsInRowMajorOrderWhateverTheStrides) {
  const Array<std::int32_t> x({0, 1, 2, 0}, {2, 2});
  const auto out = Array<std::int32_t>::filled({}, 0);
  const Reduce last{.axes = {1, 0}, .combine = "b != 0 ? b : a"};
  run(last, {x, out});
  EXPECT_THAT(out.values(), Each(2));
  run(last, {x.tensor().transpose(), out});
  EXPECT_THAT(out.values(), Each(1));
}

TEST(Reduce, GivesTheIdentityForAnEmptyAxisAndOnlyThen) {
  const Tensor empty = view(nullptr, DType::f32, {2, 0}, test::device());
  const auto out = Array<float>::filled({2}, 7);
  run(Reduce{.axes = {1}}, {empty, out});
  EXPECT_EQ(std::bit_cast<std::uint32_t>(out.values()[1]), 0);
  run(Reduce{.axes = {1}, .combine = "max"}, {empty, out});
  EXPECT_THAT(out.values(), Each(-INFINITY));
  run(Reduce{.axes = {1}, .identity = "5"}, {empty, out});
  EXPECT_THAT(out.values(), Each(5));
  run(Reduce{.axes = {1}, .identity = "5"}, {Array<float>::filled({2, 11}, 1), out});
  EXPECT_THAT(out.values(), Each(11));
  test::expect_refusal([&] { run(Reduce{.axes = {1}, .combine = "a + b"}, {empty, out}); },
                       {"identity", "[2, 0]"});
}

TEST(Reduce, AccumulatesInTheWiderTypeAndKeepsNaN) {
  const auto count = Array<std::int32_t>::filled({}, 0);
  run(Reduce{}, {Array<std::uint8_t>::filled({300}, 1), count});
  EXPECT_THAT(count.values(), Each(300));

  std::vector<float> values(100, 2);
  values[41] = NAN;
  const auto most = Array<float>::filled({}, 0);
  run(Reduce{.combine = "max"}, {Array(values), most});
  EXPECT_THAT(most.values(), Each(testing::IsNan()));
}

TEST(Reduce, IsRightOnManyShortRuns) {
  for (const Index n : {2, 9, 17, 18, 19, 32}) {
    expect_reduce_right({.axes = {1}}, Layout::row_major(DType::f32, {35, n}), {35});
  }
  expect_reduce_right({.axes = {1}}, {DType::f32, {35, 5}, {7, 1}}, {35});
}

TEST(Reduce, IsRightOnBothSidesOfEachVectorStripAndPart) {
  for (const Index n : {2, 7, 8, 9, 33, 40, 129, 2049, 8193}) {
    expect_reduce_right({.axes = {1}}, Layout::row_major(DType::f32, {3, n}), {3});
    expect_reduce_right({.axes = {0}}, Layout::row_major(DType::f32, {n, 3}), {3});
    if (n < 4096) expect_reduce_right({.axes = {0}}, Layout::row_major(DType::f32, {6, n}), {n});
  }
}

TEST(Reduce, KeepsTheOrderAcrossRunsAndParts) {
  // Shifts and reflections of the integers: any exchange or omission shows.
  const Reduce reduce{.axes = {0, 2}, .combine = "a & 1 ? a - b : a + b"};
  expect_reduce_right(reduce, Layout::row_major(DType::i32, {17, 2, 613}), {2});
  expect_reduce_right(reduce, {DType::i32, {97, 9, 41}, {400, 1, 9}}, {9});
}

TEST(Reduce, DeterministicBitsIgnoreThreadsAndAlignment) {
  const Index rows = test::device() == cpu() ? 4000 : 100;
  Random random(1);
  std::vector<float> values(rows * 128);
  for (float& value : values) value = static_cast<float>(random.unit());
  const Array<float> aligned(values);
  values.insert(values.begin(), 0);
  const Array<float> shifted(values);
  const auto out = Array<float>::filled({128}, 0);
  const Runtime alone(Config{.threads = 1});
  for (const Dims& axes : {Dims{}, Dims{0}}) {
    const Tensor totals = view(out.data(), axes.empty() ? Dims{} : Dims{128}, test::device());
    run(Reduce{axes}, {view(aligned.data(), {rows, 128}, test::device()), totals},
        {.deterministic = true});
    const std::vector<float> expected = out.values();
    alone.run(Reduce{axes}, {view(shifted.data() + 1, {rows, 128}, test::device()), totals},
              {.deterministic = true});
    EXPECT_EQ(out.values(), expected);
  }
}

TEST(Reduce, CountsPast32Bits) {
  if (!test::full() || test::device() != cpu()) GTEST_SKIP() << "for ACCY_TEST_FULL on the CPU";
  const auto ones = Array<std::uint8_t>::filled({65537}, 1);
  std::int64_t total = 0;
  run(Reduce{}, {view(ones.data(), {65537, 65537}, {0, 1}), view(&total, {})});
  EXPECT_EQ(total, Index{65537} * 65537);
}

TEST(Reduce, RefusesBadCalls) {
  const auto x = Array<float>::filled({2, 3}, 1);
  const auto out = Array<float>::filled({3}, 7);
  test::expect_refusal([&] { run(Reduce{.axes = {1}}, {x, out}); }, {"reduce", "[2] or [2, 1]"});
  test::expect_refusal([&] { run(Reduce{.axes = {2}}, {x, out}); }, {"axis", "2"});
  test::expect_refusal([&] { run(Reduce{.axes = {0, -2}}, {x, out}); }, {"axis 0 twice"});
  test::expect_refusal([&] { run(Reduce{.axes = {0}, .combine = "mean"}, {x, out}); }, {"combine"});
  EXPECT_THAT(out.values(), Each(7));
}

TEST(Reduce, PassesSelftest) { test::expect_selftest_passes("reduce", test::full() ? 40 : 1); }

}  // namespace
}  // namespace accy
