// Map's reductions, by every candidate that fits, against plain loops.
#include <cmath>
#include <limits>

#include "tests/harness/harness.hpp"

namespace accy {
namespace {

using test::Array;
using testing::Each;
using testing::ElementsAre;
using testing::IsNan;

constexpr float kInfinity = std::numeric_limits<float>::infinity();
constexpr std::string_view kSoftmax = "p = exp(e0 - max(e0)); p / sum(p)";

// Calls check() after a run with each candidate that fits.
template <class Check>
void with_every_kernel(const Map& op, const std::vector<Tensor>& tensors, Check check) {
  for (const std::string& kernel : test::fitting_kernels(op, tensors)) {
    SCOPED_TRACE(kernel);
    run(op, tensors, {.kernel = kernel});
    check();
  }
}

void expect_softmax_in_place(Index rows, Index length, Index axis) {
  const Dims shape = axis == 1 ? Dims{rows, length} : Dims{length, rows};
  const auto at = [&](Index row, Index i) { return axis == 1 ? row * length + i : i * rows + row; };
  // Far past where exp overflows.
  std::vector<float> values(rows * length);
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = 200 + 5 * std::sin(float(i));
  const Array<float> x(values, shape);
  with_every_kernel(Map{kSoftmax, axis}, {x, x}, [&] {
    const std::vector<float> got = x.values();
    for (Index row = 0; row < rows; ++row) {
      double sum = 0;
      for (Index i = 0; i < length; ++i) sum += std::exp(double(values[at(row, i)]));
      for (Index i = 0; i < length; ++i) {
        const double want = std::exp(double(values[at(row, i)])) / sum;
        ASSERT_NEAR(got[at(row, i)], want, 2e-6 * want) << i << " of " << length << ", row " << row;
      }
    }
    copy(view(values.data(), shape), x.tensor());
  });
}

TEST(MapRows, SoftmaxIsRightInPlaceOnBothSidesOfEachVectorPageAndPart) {
  const bool quick = test::device() != cpu() && !test::full();
  for (const Index length : quick ? Dims{1, 4099} : Dims{1, 3, 8, 9, 33, 2049, 16387, 300'001}) {
    expect_softmax_in_place(length > 100'000 ? 1 : length > 100 ? 2 : 19, length, 1);
  }
  expect_softmax_in_place(quick ? 33 : 1029, 67, 0);
}

TEST(MapRows, LongSumsStayAccurate) {
  // Equal terms all round the same way. A plain f32 loop is off by 1e-3 after 100,000 of them.
  const Index length = test::full() ? 1 << 20 : 100'000;
  const Index rows = test::device() == cpu() ? 16 : 1;
  const auto tenth = Array<float>::filled({1}, 0.1F);
  const Tensor x = view(tenth.data(), {rows, length}, {0, 0}, test::device());
  const auto out = Array<float>::filled({rows, 1}, 0);
  with_every_kernel(Map{"mean(e0)"}, {x, out},
                    [&] { EXPECT_THAT(out.values(), Each(testing::FloatNear(0.1F, 1e-6F))); });
}

TEST(MapRows, ExtremesPropagateNanFromAnyPlace) {
  constexpr Index kLength = 43;
  std::vector<float> values((kLength + 1) * kLength, -kInfinity);
  for (Index i = 0; i < kLength; ++i) values[i * kLength + i] = std::nanf("");
  const Array<float> x(values, {kLength + 1, kLength});
  const auto out = Array<float>::filled({kLength + 1, 1}, 0);
  with_every_kernel(Map{"isnan(min(e0)) == isnan(max(e0)) ? max(e0) : 0"}, {x, out}, [&] {
    std::vector<float> got = out.values();
    EXPECT_EQ(got.back(), -kInfinity);
    got.pop_back();
    EXPECT_THAT(got, Each(IsNan()));
  });
}

TEST(MapRows, EmptyRowsGiveIdentities) {
  const auto none = Array<float>::filled({4, 0}, 0);
  const auto out = Array<float>::filled({4, 1}, 7);
  const Map op{
      "i = index(0); i == 0 ? 1 / sum(e0) : i == 1 ? mean(e0) : i == 2 ? min(e0) : max(e0)"};
  with_every_kernel(op, {none, out}, [&] {
    EXPECT_THAT(out.values(), ElementsAre(kInfinity, IsNan(), kInfinity, -kInfinity));
  });
  const auto least = Array<std::int8_t>::filled({1}, 7);
  run(Map{"max(e0) + e1"}, {Array<std::int8_t>::filled({0}, 0), least, least});
  EXPECT_THAT(least.values(), Each(-128 + 7));
}

TEST(MapRows, ShortRowsNeedNoWorkspace) {
  const auto x = Array<float>::filled({4096, 64}, 1);
  EXPECT_EQ(prepare(Map{kSoftmax}, {x, x}).workspace_bytes(), 0);
}

TEST(MapRows, TakesMoreStridesThanALaunchHolds) {
  if (!test::full()) GTEST_SKIP() << "needs ACCY_TEST_FULL";
  const Dims shape(std::vector<Index>(8, 2));
  std::vector<Layout> layouts(40, Layout::of(view(nullptr, DType::i32, shape).transpose()));
  layouts.push_back(Layout::row_major(DType::i32, shape));
  test::expect_every_kernel_right({Map{"e0 - sum(e39)", 3}, layouts});
}

TEST(MapRows, RefusesBadCalls) {
  const auto x = Array<float>::filled({2, 3}, 1);
  const auto out = Array<float>::filled({2, 1}, 7);
  const auto expect_refused = [&](const Map& op, const std::vector<std::string>& words) {
    test::expect_refusal([&] { run(op, {x, out}); }, words);
  };
  expect_refused({"e0 - mean(e0)"}, {"out must have the shape [2, 3]", "changes along axis -1"});
  expect_refused({"sum(e0) + index(1)"}, {"out must have the shape [2, 3]"});
  expect_refused({"sum(e0)", 0}, {"e0 does not broadcast to [2, 1]", "along axis 0"});
  test::expect_refusal([&] { run(Map{"sum(e0)"}, {x, out.tensor().reshape({2})}); },
                       {"out is f32[2]", "keeps its axis"});
  expect_refused({"sum(e0)", 2}, {"axis", "2"});
  expect_refused({"mean(e0) + sum(e0, 1)"}, {"sum takes 1 argument, not 2"});
  EXPECT_THAT(out.values(), Each(7));
}

}  // namespace
}  // namespace accy
