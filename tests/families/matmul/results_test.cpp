// Calls through the public API, with results worked out by hand.
#include <cmath>
#include <limits>
#include <numeric>

#include "tests/harness/harness.hpp"

namespace accy::test {
namespace {

using testing::Each;
using testing::ElementsAre;
using Floats = Array<float>;

constexpr float kNaN = std::numeric_limits<float>::quiet_NaN();
constexpr float kInfinity = std::numeric_limits<float>::infinity();

// For tests of what all kernels share, where another kernel would only cost another compile.
constexpr RunOptions kGeneral{.kernel = "general"};

TEST(Matmul, NeverReadsCWhenBetaIsZero) {
  for (const int n : {1, 65}) {
    const auto a = Floats::filled({n, n}, 2);
    for (const std::string& kernel : fitting_kernels(Matmul{}, {a, a, Floats::filled({n, n}, 0)})) {
      if (n == 1 && kernel != "general" && !full()) continue;
      const auto c = Floats::filled({n, n}, kNaN);
      run(Matmul{}, {a, a, c}, {.kernel = kernel});
      EXPECT_THAT(c.values(), Each(4 * n)) << kernel;
    }
    const auto c = Floats::filled({n, n}, kNaN);
    run(Matmul{}, {a, a, c});
    EXPECT_THAT(c.values(), Each(4 * n));
  }
}

TEST(Matmul, AnEmptyKGivesBetaTimesC) {
  const auto a = Floats::filled({2, 0}, 0);
  const auto b = Floats::filled({0, 2}, 0);
  const auto c = Floats::filled({2, 2}, 7);
  run(Matmul{.alpha = kInfinity, .beta = 2}, {a, b, c});
  EXPECT_THAT(c.values(), Each(14));
  run(Matmul{}, {a, b, c});
  EXPECT_THAT(c.values(), Each(0));
}

TEST(Matmul, AnAlphaOfZeroReadsNeitherFactor) {
  const auto a = Floats::filled({2, 2}, kNaN);
  const Floats c({1, 2, 3, 4}, {2, 2});
  run(Matmul{.alpha = 0, .beta = 3}, {a, a, c});
  EXPECT_THAT(c.values(), ElementsAre(3, 6, 9, 12));
}

TEST(Matmul, BetaTimesCKeepsTheSignOfZero) {
  const auto ones = Floats::filled({2, 2}, 1);
  const Floats c({0.0F, -0.0F, -0.0F, 0.0F}, {2, 2});
  const auto signs = [&] {
    std::string text;
    for (const float value : c.values()) text += std::signbit(value) ? '-' : '+';
    return text;
  };
  run(Matmul{.beta = 2}, {Floats::filled({2, 0}, 0), Floats::filled({0, 2}, 0), c});
  EXPECT_EQ(signs(), "+--+");
  run(Matmul{.alpha = 0, .beta = -1}, {ones, ones, c});
  EXPECT_EQ(signs(), "-++-");
  run(Syrk{.alpha = 0, .beta = -1}, {ones, c});
  EXPECT_EQ(signs(), "++-+");
  const auto bytes = Array<std::int8_t>::filled({2, 2}, 1);
  run(Matmul{.alpha = 0, .beta = -1}, {bytes, bytes, c});
  EXPECT_EQ(signs(), "--+-");
  run(Matmul{.alpha = 0}, {ones, ones, c});
  EXPECT_EQ(signs(), "++++");
}

TEST(Matmul, AnEmptyResultIsValid) {
  const auto c = Floats::filled({0, 3}, 0);
  EXPECT_NO_THROW(run(Matmul{}, {Floats::filled({0, 2}, 1), Floats::filled({2, 3}, 1), c}));
}

TEST(Matmul, TakesMoreBatchesThanAGridAxis) {
  constexpr int kBatches = 65537;
  std::vector<float> values(kBatches);
  std::iota(values.begin(), values.end(), 0);
  const Floats a(values, {kBatches, 1, 1});
  for (float& value : values) value *= 2;
  // One b for all folds into a taller product; one for each does not.
  for (const Dims& shape : {Dims{1, 1}, Dims{kBatches, 1, 1}}) {
    const auto c = Floats::filled({kBatches, 1, 1}, -1);
    run(Matmul{}, {a, Floats::filled(shape, 2), c});
    EXPECT_TRUE(c.values() == values) << to_string(shape);
  }
}

TEST(Matmul, KeepsEveryBitOfF32) {
  constexpr int kSize = 256;
  constexpr float kValue = 1 + 0x1p-20F;
  std::vector<float> identity(kSize * kSize);
  for (int i = 0; i < kSize; ++i) identity[i * kSize + i] = 1;
  const auto a = Floats::filled({kSize, kSize}, kValue);
  const Floats b(identity, {kSize, kSize});
  // The model's choice, and every one that tuning could make.
  for (const std::string& kernel :
       fitting_kernels(Matmul{}, {a, b, Floats::filled({kSize, kSize}, 0)})) {
    const auto c = Floats::filled({kSize, kSize}, 0);
    run(Matmul{}, {a, b, c}, {.kernel = kernel});
    EXPECT_THAT(c.values(), Each(kValue)) << kernel;
  }
}

TEST(Matmul, APlanForAlignedF16IsNotUsedOnOtherPointersOrWidths) {
  // Row i of the storage is all i % 4, so a view one element on ends each row with the next value.
  std::vector<f16> values(65 * 64);
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = f16(float(i / 64 % 4));
  const Array<f16> storage(values);
  const auto ones = Array<f16>::filled({64, 64}, f16(1.0F));
  const auto expect_rows = [&](int offset, int k, const std::vector<float>& expected) {
    const auto c = Array<f16>::filled({64, 64}, f16(-1.0F));
    run(Matmul{}, {view(storage.data() + offset, {64, k}, {64, 1}, device()),
                   ones.tensor().slice(0, 0, k), c});
    const std::vector<f16> results = c.values();
    for (std::size_t i = 0; i < results.size(); ++i) {
      ASSERT_EQ(float(results[i]), expected[i / 64 % 4]) << offset << ", " << k << ", " << i;
    }
  };
  expect_rows(0, 64, {0, 64, 128, 192});
  expect_rows(1, 64, {1, 65, 129, 189});
  expect_rows(0, 63, {0, 63, 126, 189});
}

TEST(Matmul, MayWriteOverItsFactors) {
  const Floats a({1, 2, 3, 4}, {2, 2});
  run(Matmul{}, {a, a, a});
  EXPECT_THAT(a.values(), ElementsAre(7, 10, 15, 22));
}

TEST(Matmul, RefusesAnOutputWithStrideZero) {
  const Floats a({1, 2, 3, 4}, {2, 2});
  const Floats c({5, 6});
  expect_refusal([&] { run(Matmul{}, {a, a, view(c.data(), {2, 2}, {0, 1}, device())}); },
                 {"matmul", "overlap"});
  EXPECT_THAT(c.values(), ElementsAre(5, 6));
}

TEST(Matmul, TakesVectorsAsNumPyDoes) {
  const Floats matrix({1, 2, 3, 4, 5, 6}, {2, 3});
  const Floats three({1, 0, -1});
  const auto result = [](const Tensor& a, const Tensor& b, const Dims& shape) {
    const auto c = Floats::filled(shape, kNaN);
    run(Matmul{}, {a, b, c}, kGeneral);
    return c.values();
  };
  EXPECT_THAT(result(matrix, three, {2}), ElementsAre(-2, -2));
  EXPECT_THAT(result(Floats({1, 10}), matrix, {3}), ElementsAre(41, 52, 63));
  EXPECT_THAT(result(three, three, {}), ElementsAre(2));
  EXPECT_THAT(result(three, matrix.tensor().reshape({2, 3, 1}), {2, 1}), ElementsAre(-2, -2));
}

TEST(Matmul, BroadcastsBatchesBothWays) {
  const Floats a({1, 2, 3, 4}, {2, 1, 1, 2});
  const Floats b({1, 0, 0, 1, 10, 1}, {3, 2, 1});
  const auto c = Floats::filled({2, 3, 1, 1}, kNaN);
  run(Matmul{}, {a, b, c}, kGeneral);
  EXPECT_THAT(c.values(), ElementsAre(1, 2, 12, 3, 4, 34));
}

TEST(Matmul, BindsAlphaAndBetaOnEachCall) {
  const Floats a({1, 2, 3, 4}, {2, 2});
  const auto c = Floats::filled({2, 2}, 8);
  run(Matmul{.alpha = 0.5, .beta = 0.25}, {a, a, c});
  EXPECT_THAT(c.values(), ElementsAre(5.5, 7, 9.5, 13));
  const std::uint64_t planned = stats().planned;
  run(Matmul{.alpha = -1.5, .beta = 0.5}, {a, a, c});
  EXPECT_THAT(c.values(), ElementsAre(-7.75, -11.5, -17.75, -26.5));
  EXPECT_EQ(stats().planned, planned);
}

TEST(Matmul, TheEpilogueSeesExtrasOfAnyTypeAndShape) {
  const Floats a({1, 2, 3, 4}, {2, 2});
  const Array<std::int8_t> by_column({-8, 1});
  const Array<double> by_row({2, 0.5}, {2, 1});
  const auto c = Array<std::int32_t>::filled({2, 2}, 1);
  // Columns first, so that the problem is turned.
  run(Matmul{.beta = -1, .epilogue = "relu(x + e0) * e1"},
      {a, a, by_column, by_row, c.tensor().transpose()});
  EXPECT_THAT(c.values(), ElementsAre(0, 3, 20, 11));
}

TEST(Matmul, TheEpilogueWorksInATypeThatHoldsItsExtras) {
  const Array<std::int8_t> ten({10}, {1, 1});
  const auto c = Array<std::int32_t>::filled({1, 1}, 7);
  run(Matmul{.epilogue = "x * e0"}, {ten, ten, Floats({0.5}), c}, kGeneral);
  EXPECT_THAT(c.values(), ElementsAre(50));

  const auto bytes = Array<std::uint8_t>::filled({2, 1}, 7);
  run(Matmul{.epilogue = "relu(x) / 2"}, {Array<std::int8_t>({-5, 20}, {2, 1}), ten, bytes});
  EXPECT_THAT(bytes.values(), ElementsAre(0, 100)) << "x keeps the factors' sign";
}

TEST(Matmul, PositionsSurviveWhatIsDoneToTheAxes) {
  const Matmul op{.epilogue = "x + index(0) - 4 * index(-1) + (index(1) > e0 ? 100 : 0)"};
  const struct {
    const char* why;
    DType dtype;
    Dims a, b, c, c_strides;
  } cases[] = {
      {"transposed batches, split", DType::f16, {2, 9, 2048}, {2048, 12}, {2, 9, 12}, {108, 1, 9}},
      {"batches that would fold", DType::f16, {3, 5, 16}, {16, 20}, {3, 5, 20}, {100, 20, 1}},
      {"single rows that do", DType::f32, {6, 1, 8}, {8, 20}, {6, 1, 20}, {20, 20, 1}},
      {"a transposed c, and a split", DType::f32, {9, 4096}, {4096, 12}, {9, 12}, {1, 9}},
      {"a vector's missing axis", DType::i8, {32}, {3, 32, 8}, {3, 8}, {8, 1}},
  };
  for (const auto& c : cases) {
    SCOPED_TRACE(c.why);
    const Sample call{op,
                      {Layout::row_major(c.dtype, c.a),
                       Layout::row_major(c.dtype, c.b),
                       Layout::row_major(DType::i64, {}),
                       {DType::f32, c.c, c.c_strides}}};
    expect_every_kernel_right(call);
    if (!full()) break;
  }
}

TEST(Matmul, IntegersWrapInTheWiderType) {
  const auto a = Array<std::int8_t>::filled({3, 301}, -128);
  const auto wide = Array<std::int32_t>::filled({3, 3}, 0);
  run(Matmul{}, {a, a.tensor().transpose(), wide});
  EXPECT_THAT(wide.values(), Each(4931584));

  const Array<std::int8_t> b({100, 100, 7});
  const auto narrow = Array<std::int8_t>::filled({}, 0);
  // 20049 is 81 modulo 256, and the epilogue sees the wrapped value.
  run(Matmul{.epilogue = "x / 9"}, {b, b, narrow}, kGeneral);
  EXPECT_THAT(narrow.values(), ElementsAre(9));
}

TEST(Matmul, AWholeAlphaOrBetaWrapsHoweverItIsWritten) {
  const Array<std::uint8_t> a({3});
  for (const Matmul& op :
       {Matmul{.alpha = 258, .beta = -1}, Matmul{.alpha = 258.0, .beta = -1.0}}) {
    const auto c = Array<std::uint8_t>::filled({}, 5);
    run(op, {a, a, c}, kGeneral);
    EXPECT_THAT(c.values(), ElementsAre(2 * 9 - 5));
  }
}

TEST(Matmul, RefusesBadCallsByName) {
  const auto tensor = [](DType dtype, const Dims& shape) {
    return view(static_cast<void*>(nullptr), dtype, shape, device());
  };
  const auto f32 = [&](const Dims& shape) { return tensor(DType::f32, shape); };
  const Tensor square = f32({2, 2});
  const Tensor whole = tensor(DType::i32, {2, 2});
  const Tensor flags = tensor(DType::boolean, {2, 2});
  const struct {
    Matmul op;
    std::vector<Tensor> tensors;
    std::vector<std::string> words;
  } cases[] = {
      {{}, {square, square}, {"a, b, extras..., c", "2 tensors"}},
      {{}, {f32({128, 64}), f32({32, 256}), square}, {"inner sizes", "f32[32, 256]", "64 rows"}},
      {{}, {f32({}), square, square}, {"at least one axis"}},
      {{}, {f32({2, 2, 2}), f32({3, 2, 2}), square}, {"batch axes", "f32[3, 2, 2]"}},
      {{}, {square, square, f32({1, 2, 2})}, {"c is f32[1, 2, 2]", "shape [2, 2]"}},
      {{}, {flags, flags, whole}, {"bool"}},
      {{.alpha = 0.5}, {whole, whole, whole}, {"alpha is 0.5", "i32"}},
      {{.beta = kNaN}, {whole, whole, whole}, {"beta is nan", "i32"}},
      {{}, {square, square, square, square}, {"4 tensors", "epilogue"}},
      {{.epilogue = "x + e0"}, {square, square, f32({3}), square}, {"e0 is f32[3]", "broadcast"}},
      {{.epilogue = "x + e1"}, {square, square, square, square}, {"epilogue", "e1"}},
  };
  for (const auto& bad : cases) {
    expect_refusal([&] { prepare(bad.op, bad.tensors); }, bad.words);
  }

  std::vector<Tensor> crowded(60, square);
  crowded[0] = f32({2, 1, 2, 1, 2, 1, 2, 2});
  crowded[1] = f32({1, 2, 1, 2, 1, 2, 2, 2});
  crowded.back() = f32({2, 2, 2, 2, 2, 2, 2, 2});
  expect_error([&] { prepare(Matmul{.epilogue = "x"}, crowded); }, ErrorCode::unsupported,
               {"57 extras", "limit"});
}

TEST(Matmul, OffsetsPassThirtyTwoBits) {
  if (!full()) GTEST_SKIP() << "spans 4 GiB; set ACCY_TEST_FULL=1";
  if (device() != cpu()) GTEST_SKIP() << "only the CPU leaves untouched pages unallocated";
  constexpr Index kFar = (Index{1} << 32) + 5;
  const Buffer storage = empty(DType::i8, {kFar + 2});
  auto* data = static_cast<std::int8_t*>(storage.data());
  data[0] = 1;
  data[1] = 2;
  data[kFar] = 3;
  data[kFar + 1] = 4;
  const Tensor a = view(data, {2, 2}, {kFar, 1});
  const auto c = Array<std::int32_t>::filled({2, 2}, 0);
  for (const std::string& kernel : fitting_kernels(Matmul{}, {a, a, c})) {
    run(Matmul{}, {a, a, c}, {.kernel = kernel});
    EXPECT_THAT(c.values(), ElementsAre(7, 10, 15, 22)) << kernel;
  }
}

}  // namespace
}  // namespace accy::test
