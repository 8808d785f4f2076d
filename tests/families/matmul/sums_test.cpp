// Long sums in every candidate of matmul and syrk: f32 stays accurate, and integers stay exact.
#include <cmath>
#include <limits>

#include "runtime/plan/analysis.hpp"
#include "runtime/tuning/selftest.hpp"
#include "tests/harness/harness.hpp"

namespace accy::test {
namespace {

using testing::Each;
using testing::HasSubstr;

// The simulator takes seconds for each of these, however little of the tile is used.
bool is_slow(const std::string& kernel) {
  return device() != cpu() && !full() &&
         (kernel.find("128") != std::string::npos || kernel.find("64x64") != std::string::npos);
}

// Calls check(c) with each candidate's result. The last tensor is c.
template <class Out, class Op, class Check>
void for_each_kernel(const Op& op, std::vector<Tensor> tensors, const Dims& shape,
                     const Check& check) {
  const auto c = Array<Out>::filled(shape, Out(0));
  tensors.push_back(c);
  for (const std::string& kernel : fitting_kernels(op, tensors)) {
    if (is_slow(kernel)) continue;
    SCOPED_TRACE(kernel);
    run(op, tensors, {.kernel = kernel});
    check(c.values(), kernel);
  }
}

// `lines` rows that each hold `row`, stored by rows or by columns.
template <class T>
class Rows {
 public:
  Rows(const std::vector<T>& row, Index lines, bool by_columns)
      : array_(spread(row, lines, by_columns)),
        tensor_(view(array_.data(), {lines, std::ssize(row)},
                     by_columns ? Dims{1, lines} : Dims{std::ssize(row), 1}, device())) {}

  operator Tensor() const { return tensor_; }
  Tensor turned() const { return tensor_.transpose(0, 1); }

 private:
  static std::vector<T> spread(const std::vector<T>& row, Index lines, bool by_columns) {
    std::vector<T> all(row.size() * lines);
    for (std::size_t i = 0; i < all.size(); ++i)
      all[i] = row[by_columns ? i / lines : i % row.size()];
    return all;
  }

  Array<T> array_;
  Tensor tensor_;
};

auto within(double share, double exact) {
  return [=](const std::vector<float>& c, const std::string&) {
    for (const float value : c) ASSERT_NEAR(value / exact, 1, share);
  };
}

// Past the longest plain sum. In one chain, so many tenths are off by 8e-5.
Index long_k() { return device() == cpu() ? 100'003 : full() ? 20'003 : 8'323; }

TEST(LongSums, KeepToTheirBoundInEveryKernel) {
  // The roundings of equal terms lean one way. A chain that starts with 1 drops each speck.
  const std::vector<float> tenths(long_k(), 0.1F);
  std::vector<float> specks(long_k(), 0x1.fp-25F);
  specks[0] = 1;
  const std::vector<float> ones(long_k(), 1);
  for (const auto& terms : {tenths, specks}) {
    const double exact = terms[0] + double(terms[1]) * double(long_k() - 1);
    for (const Index m : {1, 7}) {
      if (device() != cpu() && !full() && (m == 1 || terms != tenths)) continue;
      for (const bool by_columns : {false, true}) {
        const Rows a(terms, m, false);
        const Rows b(ones, 19, by_columns);
        for_each_kernel<float>(Matmul{}, {a, b.turned()}, {m, 19}, within(1e-5, exact));
      }
    }
  }
}

TEST(LongSums, KeepToTheirBoundInSyrk) {
  const Rows a(std::vector<float>(long_k(), 0.1F), 9, false);
  for_each_kernel<float>(Syrk{Uplo::full}, {a}, {9, 9},
                         within(1e-5, double(0.1F) * double(0.1F) * double(long_k())));
}

TEST(LongSums, AreRightAcrossBlocks) {
  if (device() != cpu()) GTEST_SKIP() << "only the CPU saves sums between steps";
  const Layout a = Layout::row_major(DType::f32, {13, 8300});
  expect_every_kernel_right(
      {Matmul{},
       {a, Layout::row_major(DType::f32, {8300, 150}), Layout::row_major(DType::f32, {13, 150})}});
}

// Clang splits vectors that are too wide, so this machine can run another's tiles.
TEST(LongSums, AreRightWithOtherVectorWidths) {
  if (device() != cpu() || !full()) GTEST_SKIP() << "needs the CPU and ACCY_TEST_FULL=1";
  Context context(Config{});
  for (const int vector_bytes : {16, 64}) {
    Target target = context.backend(cpu());
    target.info.cpu.vector_bytes = vector_bytes;
    target.info.cpu.vector_registers = 32;
    constexpr Index kK = 17'001;
    for (const Index m : {1, 13}) {
      for (const Dims& strides : {Dims{70, 1}, Dims{1, kK}, Dims{2, 2 * kK}}) {
        const std::vector<Layout> layouts{Layout::row_major(DType::f32, {m, kK}),
                                          {DType::f32, {kK, 70}, strides},
                                          Layout::row_major(DType::f32, {m, 70})};
        const Signature signature = Signature::of_layouts(
            context.family("matmul"), OwnedOp(Matmul{}).view(), layouts, target.info);
        const Analysis analysis(signature, target.info);
        std::vector<std::string> names;
        for (const Candidate* candidate : analysis.ranked()) names.push_back(candidate->name);
        for (const Verdict& verdict : test_call(context, signature, target, names, 1)) {
          EXPECT_EQ(verdict.failure, "") << verdict.kernel;
        }
      }
    }
  }
}

TEST(LongSums, OfStridedVectorsAreRightInEveryKernel) {
  if (!full()) GTEST_SKIP() << "set ACCY_TEST_FULL=1";
  for (const Index k : {2, 7, 33, 4099, 20'011}) {
    for (const Index stride : {1, 0, -3, 2048}) {
      expect_every_kernel_right(
          {Matmul{}, {{DType::f16, {k}, {stride}}, {DType::f16, {k}, {2}}, Layout{DType::f32}}});
      if (device() != cpu()) break;
    }
  }
}

TEST(LongSums, KeepInfinities) {
  constexpr float kInf = std::numeric_limits<float>::infinity();
  std::vector<float> given(long_k(), 1);
  given[200] = kInf;
  // Each chain is finite, and only their total overflows.
  const std::vector<float> overflowing(long_k(), 0x1p119F);
  for (const auto& terms : {given, overflowing}) {
    if (device() != cpu() && !full() && terms == given) continue;
    const Rows a(terms, 7, false);
    const Rows b(std::vector<float>(long_k(), 1), 19, true);
    for_each_kernel<float>(Matmul{}, {a, b.turned()}, {7, 19},
                           [&](const auto& c, const auto&) { EXPECT_THAT(c, Each(kInf)); });
  }
}

TEST(LongSums, HaveTheSameBitsWhateverTheThreads) {
  if (device() != cpu()) GTEST_SKIP() << "only the CPU has threads";
  constexpr Index kK = 9001;
  Random random(1);
  std::vector<float> values(kK * 200);
  for (float& value : values) value = float(random.unit());
  const auto c = Array<float>::filled({30, 200}, 0);
  const std::vector<Tensor> tensors{view(values.data(), {30, kK}), view(values.data(), {kK, 200}),
                                    c};
  const Runtime one({.threads = 1});
  const Runtime two({.threads = 2});
  for (const std::string& kernel : fitting_kernels(Matmul{}, tensors)) {
    one.run(Matmul{}, tensors, {.kernel = kernel});
    const std::vector<float> first = c.values();
    two.run(Matmul{}, tensors, {.kernel = kernel});
    EXPECT_TRUE(c.values() == first) << kernel;
  }
}

TEST(LongSums, OfStridedVectorsDoNotStick) {
  const Index k = device() == cpu() ? 20'000'001 : 40'001;
  std::vector<float> pairs(2 * k, 1);
  for (Index i = 0; i < k; ++i) pairs[2 * i] = 0.1F;
  const Array<float> x(pairs);
  const Tensor first = view(x.data(), {k}, {2}, device());
  const Tensor second = view(x.data() + 2 * k - 1, {k}, {-2}, device());
  const auto c = Array<float>::filled({}, 0);
  const Plan plan = prepare(Matmul{}, {first, second, c});
  EXPECT_THAT(plan.explain(), HasSubstr("* dot_"));
  plan.run({first, second, c});
  within(1e-5, double(0.1F) * double(k))(c.values(), "");
}

TEST(LongSums, OfHalvesKeepToTheirBound) {
  // Two slices for tensor cores. Their total of 2^24 would swallow each later term.
  constexpr Index kK = 2 * 32768;
  std::vector<bf16> terms(kK, bf16(0x1p-6F));
  terms[0] = bf16(0x1p24F);
  const Rows a(terms, 2, false);
  const Rows b(std::vector<bf16>(kK, bf16(1)), 8, false);
  const auto c = Array<float>::filled({2, 8}, 0);
  std::vector<std::string> kernels{device() == cpu() ? "" : "mma_16x32_k8_s6"};
  if (full()) kernels = fitting_kernels(Matmul{}, {a, b.turned(), c});
  for (const std::string& kernel : kernels) {
    if (kernel.starts_with("tiled_128")) continue;  // a minute in the simulator
    run(Matmul{}, {a, b.turned(), c}, {.kernel = kernel});
    const double lost = kernel.find("mma") == std::string::npos ? 1e-5 * 0x1p24 : 512 + 2;
    for (const float value : c.values()) ASSERT_NEAR(value, 0x1p24 + 1024, lost) << kernel;
  }
}

template <class In, class Out>
void expect_exact(Index k, Index lowest, Index highest, const Matmul& op = {}) {
  SCOPED_TRACE(formatted("{} into {}, k = {}", dtype_of<In>, dtype_of<Out>, k));
  Random random(k);
  std::vector<In> row(k);
  Index exact = 0;
  for (In& value : row) {
    value = In(random.between(lowest, highest));
    exact += Index(value) * Index(value);
  }
  const double expected = double(Out(exact)) * op.alpha.as<double>();
  const auto check = [&](const std::vector<Out>& c, const std::string&) {
    for (const Out value : c) ASSERT_EQ(double(value), expected);
  };
  const Rows a(row, 3, false);
  if (full()) {
    for_each_kernel<Out>(op, {a, a.turned()}, {3, 3}, check);
    for_each_kernel<Out>(Syrk{.uplo = Uplo::full, .alpha = op.alpha}, {a}, {3, 3}, check);
    return;
  }
  const auto c = Array<Out>::filled({3, 3}, 0);
  const bool has_tensor_cores = device() != cpu() && sizeof(In) == 1;
  for (const char* kernel : {"", "general", "mma_16x32_k8_s6"}) {
    if (kernel[0] == 'm' && !has_tensor_cores) continue;
    run(op, {a, a.turned(), c}, {.kernel = kernel});
    check(c.values(), kernel);
  }
}

TEST(IntegerSums, AreExactInAFloatingOutput) {
  expect_exact<std::int8_t, float>(4096, -128, 127, {.alpha = -0.5});
  expect_exact<std::int16_t, float>(301, -32768, 32767);
  expect_exact<std::int32_t, float>(301, 1 << 21, 1 << 22);
}

TEST(IntegerSums, AreExactBeyondThirtyTwoBits) {
  expect_exact<std::uint8_t, double>(70'001, 254, 255);
  if (device() == cpu() || full()) expect_exact<std::int8_t, float>(300'001, -128, -126);
  if (device() == cpu()) expect_exact<std::uint16_t, double>(5'000'001, 65533, 65535);
}

TEST(IntegerSums, KeepTheirSignAndAFloatingEpilogue) {
  const auto a = Array<std::int8_t>::filled({2, 4097}, -127);
  const auto b = Array<std::int8_t>::filled({4097, 2}, 127);
  const auto c = Array<double>::filled({2, 2}, 1);
  run(Matmul{.beta = 0.25, .epilogue = "x / 2"}, {a, b, c});
  EXPECT_THAT(c.values(), Each((-127.0 * 127 * 4097 + 0.25) / 2));
}

TEST(IntegerSums, KeepTheSignsOfTheirSlices) {
  const auto expect_negative = []<class In>(In) {
    const Rows a(std::vector<In>(2049, -127), 1, false);
    const Rows b(std::vector<In>(2049, 127), 3, false);
    const auto c = Array<double>::filled({1, 3}, 0);
    run(Matmul{}, {a, b.turned(), c},
        {.kernel = device() == cpu() ? "dot_1x1_split" : "dot_1_split"});
    EXPECT_THAT(c.values(), Each(-127.0 * 127 * 2049)) << sizeof(In);
  };
  expect_negative(std::int8_t{});
  expect_negative(std::int16_t{});
  expect_negative(std::int32_t{});
}

TEST(IntegerSums, AreRoundedOnceToSixteenBits) {
  // 2^24 + 2^16 + 1 is just past a tie of bf16, and f32 would round it onto that.
  std::vector<std::int8_t> row(1024 + 4 + 1, -128);
  row.back() = 1;
  const Array<std::int8_t> a(row);
  const auto c = Array<bf16>::filled({}, bf16(0));
  run(Matmul{}, {a, a, c});
  EXPECT_EQ(float(c.values()[0]), 0x1p24F + 0x1p17F);
}

}  // namespace
}  // namespace accy::test
