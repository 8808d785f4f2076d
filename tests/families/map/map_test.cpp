#include <cmath>

#include "tests/harness/harness.hpp"

namespace accy {
namespace {

using test::Array;
using testing::Each;
using testing::ElementsAre;

TEST(Map, BroadcastsAndComputesInTheWidestType) {
  const Array<std::uint8_t> column({200, 100}, {2, 1});
  const Array<std::int32_t> row({100, 0, -300});
  const auto out = Array<std::int16_t>::filled({2, 3}, 7);
  run(Map{"(e0 + e1) / 2"}, {column, row, out});
  EXPECT_THAT(out.values(), ElementsAre(150, 100, -50, 100, 50, -100));
  run(Map{"-3"}, {out});
  EXPECT_THAT(out.values(), Each(-3));
}

TEST(Map, IntegerInputsKeepTheirSigns) {
  const auto mask = Array<std::uint8_t>::filled({2}, 7);
  run(Map{"e0 > 0"}, {Array<std::int8_t>({-1, 2}), mask});
  EXPECT_THAT(mask.values(), ElementsAre(0, 1));

  const Array<std::int32_t> with_sign({-1, 2});
  const Array<std::uint32_t> without({1, 4'000'000'000});
  run(Map{"e0 < e1"}, {with_sign, without, mask});
  EXPECT_THAT(mask.values(), Each(1));
  run(Map{"e0 < e1"}, {without, with_sign, mask});
  EXPECT_THAT(mask.values(), Each(0));
}

TEST(Map, WorksInPlaceOfAnyInputWithoutACopy) {
  // Not a multiple of any vector, whose last one overlaps.
  const auto a = Array<float>::filled({37}, 10);
  const auto b = Array<float>::filled({37}, 1);
  EXPECT_EQ(prepare(Map{"e0 - e1"}, {a, b, b}).workspace_bytes(), 0);
  EXPECT_EQ(prepare(Map{"e0 - e1"}, {a, a, a}).workspace_bytes(), 0);
  for (const std::string& kernel : test::fitting_kernels(Map{"e0 - e1"}, {a, b, b})) {
    run(Map{"e0 - e1"}, {a, b, b}, {.kernel = kernel});
    EXPECT_THAT(b.values(), Each(9)) << kernel;
    run(Map{"e0 - e1"}, {a, b, b}, {.kernel = kernel});
  }
}

TEST(Map, ReadsOverlappingInputsFirst) {
  const Array<float> x({1, 4, 9, 16});
  const Tensor& all = x.tensor();
  run(Map{"e0 - e1"}, {all.slice(0, 1, 4), all.slice(0, 0, 3), all.slice(0, 1, 4)});
  EXPECT_THAT(x.values(), ElementsAre(1, 3, 5, 7));
}

TEST(Map, IsRightOnBothSidesOfEachVectorAndTile) {
  for (const Index n : {3, 4, 7, 8, 9, 33, 64, 65, 1025}) {
    const Layout out = Layout::row_major(DType::f32, {9, n});
    test::expect_every_kernel_right(
        {Map{"e0 - e1"}, {out, Layout::row_major(DType::f32, {9, 1}), out}});
    test::expect_every_kernel_right({Map{"e0 - e1"}, {out, {DType::f32, {9, n}, {1, 9}}, out}});
  }
}

TEST(Map, AlignsInputsWhoseRowsStartAtDifferentOffsets) {
  for (const Index n : {13, 281}) {
    test::expect_every_kernel_right({Map{"e0 - e1 * e2"},
                                     {Layout::row_major(DType::f32, {9, n}),
                                      {DType::f32, {9, n}, {n + 2, 1}},
                                      Layout::row_major(DType::f32, {9, 1}),
                                      {DType::f16, {9, n}, {288, 1}}}});
  }
}

TEST(Map, TakesMoreStridesThanALaunchHolds) {
  const Dims shape(std::vector<Index>(6, 2));
  std::vector<Layout> layouts(test::full() ? 63 : 24,
                              Layout::of(view(nullptr, DType::i32, shape).transpose()));
  layouts.push_back(Layout::row_major(DType::i32, shape));
  test::expect_every_kernel_right({Map{"e0 - e23"}, layouts});
}

// The rows of the two recipes of docs/kernels/map.md.
class Recipe : public testing::Test {
 protected:
  static constexpr Index kRows = 3;
  static constexpr Index kColumns = 100;

  static std::vector<float> values() {
    std::vector<float> all(kRows * kColumns);
    // Far past where exp overflows.
    for (std::size_t i = 0; i < all.size(); ++i) all[i] = 200 + 5 * std::sin(static_cast<float>(i));
    return all;
  }

  const Array<float> x{values(), {kRows, kColumns}};
  const Array<float> y = Array<float>::filled({kRows, kColumns}, 0);
  const Array<float> first = Array<float>::filled({kRows, 1}, 0);
  const Array<float> second = Array<float>::filled({kRows, 1}, 0);
};

TEST_F(Recipe, Softmax) {
  run(Reduce{.axes = {-1}, .combine = "max"}, {x, first});
  run(Map{"exp(e0 - e1)"}, {x, first, y});
  run(Reduce{.axes = {-1}}, {y, second});
  run(Map{"e0 / e1"}, {y, second, y});

  const std::vector<float> in = values();
  const std::vector<float> got = y.values();
  for (Index i = 0; i < kRows * kColumns; ++i) {
    double sum = 0;
    for (Index c = 0; c < kColumns; ++c) sum += std::exp(double(in[i - i % kColumns + c]));
    EXPECT_NEAR(got[i], std::exp(double(in[i])) / sum, 1e-7);
  }
}

TEST_F(Recipe, LayerNorm) {
  const auto scale = Array<float>::filled({kColumns}, 2);
  const auto bias = Array<float>::filled({kColumns}, 0.5);
  run(Reduce{.axes = {-1}}, {x, first});
  run(Map{"(e0 - e1 / 100) * (e0 - e1 / 100)"}, {x, first, y});
  run(Reduce{.axes = {-1}}, {y, second});
  run(Map{"(e0 - e1 / 100) * (1 / sqrt(e2 / 100 + 1e-5)) * e3 + e4"},
      {x, first, second, scale, bias, y});

  const std::vector<float> in = values();
  const std::vector<float> got = y.values();
  for (Index i = 0; i < kRows * kColumns; ++i) {
    double mean = 0;
    double variance = 0;
    const auto row = std::span(in).subspan(i - i % kColumns, kColumns);
    for (const double value : row) mean += value / kColumns;
    for (const double value : row) variance += (value - mean) * (value - mean) / kColumns;
    EXPECT_NEAR(got[i], (in[i] - mean) / std::sqrt(variance + 1e-5) * 2 + 0.5, 1e-4);
  }
}

TEST(Map, RefusesBadCalls) {
  const auto x = Array<std::int32_t>::filled({2, 3}, 1);
  const auto out = Array<std::int32_t>::filled({3}, 7);
  test::expect_refusal([&] { run(Map{"e0 + e1"}, {out, x, out}); }, {"map", "e1", "[2, 3]", "[3]"});
  test::expect_refusal([&] { run(Map{"e0 + e1"}, {out, out}); }, {"expression", "e1"});
  test::expect_refusal([&] { run(Map{"exp(e0)"}, {out, out}); }, {"exp"});
  test::expect_refusal([&] { run(Map{}, {out, out}); }, {"expression"});
  EXPECT_THAT(out.values(), Each(7));
}

TEST(Map, PassesSelftest) { test::expect_selftest_passes("map", test::full() ? 40 : 1); }

}  // namespace
}  // namespace accy
