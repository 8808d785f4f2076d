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

TEST(Map, KeepsTheDigitsAndSignsOfItsInputs) {
  const auto mask = Array<std::uint8_t>::filled({2}, 7);
  const Array<float> prices({9, 9});
  run(Map{"e0 == 20240104 && e1 > 5"}, {Array<std::int32_t>({20240103, 20240104}), prices, mask});
  EXPECT_THAT(mask.values(), ElementsAre(0, 1));

  constexpr std::int64_t kLarge = std::int64_t{1} << 62;
  const Array<std::int64_t> with_sign({-1, kLarge + 3});
  const Array<std::uint64_t> without({1, kLarge});
  run(Map{"e0 < e1"}, {with_sign, without, mask});
  EXPECT_THAT(mask.values(), ElementsAre(1, 0));
  const auto real = Array<float>::filled({2}, 7);
  run(Map{"(e0 - e1) * e2 + (e0 & 15)"}, {with_sign, without, prices, real});
  EXPECT_THAT(real.values(), ElementsAre(-3, 30));
  const auto whole = Array<std::int64_t>::filled({2}, 7);
  run(Map{"e1 > 5 ? e0 : 0"}, {with_sign, prices, whole});
  EXPECT_THAT(whole.values(), ElementsAre(-1, kLarge + 3));
  run(Map{"e0 / e1 + (e0 - e1) % 5"}, {with_sign, without, whole});
  EXPECT_THAT(whole.values(), ElementsAre(-1 - 2, 1 + 3));
}

TEST(Map, CountsPositionsInEveryKernelAndLayout) {
  const Map op{"e0 + index(0) - 2 * index(1) + (index(-1) % 3 == 0 ? e1 : 0)"};
  const Dims shape{3, 35, 68};
  const Layout transposed{DType::i8, shape, {35 * 68, 1, 35}};
  const Layout out = Layout::row_major(DType::f32, shape);
  test::expect_every_kernel_right({op, {transposed, Layout::row_major(DType::i32, {68}), out}});
  // Reversed, and with a position along the rows that is not the last.
  test::expect_every_kernel_right(
      {Map{"index(0) + 100 * index(1)"}, {{DType::i16, {37, 5}, {-1, 40}}}});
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

TEST(Map, BroadcastsOverShortRowsInPlace) {
  constexpr int kRows = 131;
  std::vector<int> scales(kRows), expected;
  for (int row = 0; row < kRows; ++row) {
    scales[row] = row;
    for (const int bias : {10, 20, 30}) expected.push_back(2 * row + bias);
  }
  const auto x = Array<int>::filled({kRows, 3}, 2);
  run(Map{"e0 * e1 + e2"}, {x, Array(scales, {kRows, 1}), Array<int>({10, 20, 30}), x},
      {.kernel = test::device() == cpu() ? "narrow" : ""});
  EXPECT_EQ(x.values(), expected);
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

// Rows for a softmax, and for the layer norm of docs/ops/map.md.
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
