// Complex products and herk. Each distinct kernel costs a compile, so the quick tests keep to a few
// layouts, and leave the other combinations to selftest and the full run.
#include <complex>
#include <limits>

#include "runtime/plan/analysis.hpp"
#include "runtime/tuning/selftest.hpp"
#include "tests/harness/harness.hpp"
#include "tests/harness/instruction_sets.hpp"

namespace accy::test {
namespace {

using testing::ElementsAre;
using Z = std::complex<float>;
using Numbers = Array<Z>;

constexpr RunOptions kGeneral{.kernel = "general"};
constexpr float kNaN = std::numeric_limits<float>::quiet_NaN();
constexpr float kInfinity = std::numeric_limits<float>::infinity();

// Its lines are padded to an odd length, so that sizes do not change which kernel is compiled.
Layout padded(DType dtype, Index rows, Index columns, bool by_columns = false) {
  if (by_columns) return {dtype, {rows, columns}, {Index{1}, (rows + 2) | 1}};
  return {dtype, {rows, columns}, {(columns + 2) | 1, Index{1}}};
}

std::vector<Z> inexact_numbers(Index count) {
  Random random(5);
  std::vector<Z> numbers(count);
  for (Z& z : numbers) z = {float(random.unit()), float(random.unit())};
  return numbers;
}

TEST(ComplexMatmul, ConjugatesEitherFactor) {
  const Numbers a({{1, 2}, {0, 1}}, {2});
  const Numbers b({{3, -1}, {2, 5}}, {2});
  const auto product = [&](bool conj_a, bool conj_b) {
    const auto c = Numbers::filled({}, kNaN);
    run(Matmul{.conj_a = conj_a, .conj_b = conj_b}, {a, b, c}, kGeneral);
    return c.values()[0];
  };
  EXPECT_EQ(product(false, false), Z(0, 7));
  EXPECT_EQ(product(true, false), Z(6, -9));
  EXPECT_EQ(product(false, true), Z(6, 9));
  EXPECT_EQ(product(true, true), Z(0, -7));
}

TEST(ComplexMatmul, BindsBothPartsOfItsScalesOnEachCall) {
  using Wide = std::complex<double>;
  const Array<Wide> a({{1, 2}}, {1});
  for (const Wide alpha : {Wide(0, 1), Wide(2, -1)}) {
    const auto c = Array<Wide>::filled({}, {1, 1});
    run(Matmul{.alpha = alpha, .beta = -alpha}, {a, a, c}, kGeneral);
    EXPECT_THAT(c.values(), ElementsAre(alpha * Wide(-4, 3)));
  }
}

TEST(ComplexMatmul, ARealFactorOrScaleLeavesThePartsApart) {
  const Array<float> a({2}, {1});
  const Numbers b({{kInfinity, 3}}, {1});
  const auto c = Numbers::filled({}, 0);
  run(Matmul{.alpha = 5}, {a, b, c}, kGeneral);
  EXPECT_THAT(c.values(), ElementsAre(Z(kInfinity, 30)));
}

TEST(ComplexMatmul, RefusesToLoseAnImaginaryPart) {
  const auto z = Numbers::filled({2, 2}, 1);
  const auto x = Array<float>::filled({2, 2}, 1);
  const auto c = Array<float>::filled({2, 2}, 0);
  expect_refusal([&] { run(Matmul{}, {x, z, c}); }, {"imaginary", "b, c64"});
  expect_refusal([&] { run(Matmul{.epilogue = "x + 1"}, {z, z, c}); }, {"complex", "f32"});
  expect_refusal([&] { run(Matmul{.beta = Z(0, 2)}, {x, x, c}); }, {"beta", "0+2j", "f32"});
  expect_refusal([&] { run(Syrk{}, {z, c}); }, {"imaginary", "a, c64"});
  expect_refusal([&] { run(Herk{}, {z, c}); }, {"imaginary", "a, c64"});
  expect_refusal([&] { run(Einsum{"ij,jk"}, {z, z, c}); }, {"c64", "f32"});
  expect_refusal([&] { run(Herk{.alpha = Z(1, 1)}, {z, z}); }, {"alpha", "real"});
}

TEST(ComplexMatmul, EveryKernelIsRightOnBothSidesOfItsTiles) {
  const Matmul op{.alpha = Z(2, -1), .beta = 2, .conj_b = true};
  const auto expect_right = [&](DType a, DType b, bool b_by_columns) {
    const DType c = promoted_type(a, b);
    for (const auto& [m, n, k] : {std::array<Index, 3>{5, 13, 19}, {7, 67, 9}, {35, 37, 34}}) {
      expect_every_kernel_right(
          {op, {padded(a, m, k), padded(b, k, n, b_by_columns), padded(c, m, n)}});
    }
  };
  expect_right(DType::c64, DType::c64, false);
  if (!full()) return;
  for (const bool b_by_columns : {false, true}) {
    expect_right(DType::c64, DType::c64, b_by_columns);
    expect_right(DType::c128, DType::c128, b_by_columns);
    expect_right(DType::f32, DType::c64, b_by_columns);
    expect_right(DType::c64, DType::f64, b_by_columns);
  }
}

TEST(ComplexMatmul, LongSumsStayAccurateInEveryKernel) {
  constexpr Index kDepth = 1 << 16;
  const std::vector<Z> values = inexact_numbers(kDepth);
  std::complex<double> exact = 0;
  double size = 0;
  for (const std::complex<double> z : values) {
    exact += z * z;
    size += std::norm(z);
  }
  const Numbers a(values);
  const auto c = Numbers::filled({}, 0);
  for (const std::string& kernel : fitting_kernels(Matmul{}, {a, a, c})) {
    if (!full() && !kernel.starts_with("dot")) continue;
    run(Matmul{}, {a, a, c}, {.kernel = kernel});
    EXPECT_LT(std::abs(std::complex<double>(c.values()[0]) - exact), 1e-6 * size) << kernel;
  }
}

TEST(Herk, WritesOnlyItsPartAndNeverReadsAnImaginaryDiagonal) {
  const Numbers a({{1, 2}, {0, 1}, {3, 0}, {1, -1}}, {2, 2});
  const auto result = [&](const Herk& op) {
    const Numbers c({{1, kNaN}, {1, 1}, {1, 1}, {1, kInfinity}}, {2, 2});
    run(op, {a, c}, kGeneral);
    return c.values();
  };
  EXPECT_THAT(result({.beta = 2}), ElementsAre(Z(8), Z(1, 1), Z(4, -5), Z(13)));
  EXPECT_THAT(result({.uplo = Uplo::upper, .trans = true, .beta = 2}),
              ElementsAre(Z(16), Z(7, 0), Z(1, 1), Z(5)));
  EXPECT_THAT(result({.alpha = 0, .beta = 1}), ElementsAre(Z(1), Z(1, 1), Z(1, 1), Z(1)));
}

TEST(Herk, AFullResultIsExactlyHermitianInEveryKernel) {
  constexpr Index kSide = 13;
  const Index depth = full() ? 2100 : 45;
  const Herk op{.uplo = Uplo::full, .alpha = 0.3};
  const Numbers a(inexact_numbers(kSide * depth), {kSide, depth});
  for (const std::string& kernel : fitting_kernels(op, {a, Numbers::filled({kSide, kSide}, 0)})) {
    const auto c = Numbers::filled({kSide, kSide}, kNaN);
    run(op, {a, c}, {.kernel = kernel});
    const std::vector<Z> values = c.values();
    for (Index i = 0; i < kSide * kSide; ++i) {
      ASSERT_EQ(values[i], std::conj(values[i % kSide * kSide + i / kSide])) << kernel << ", " << i;
    }
  }
}

TEST(Herk, EveryKernelIsRightOnRandomCalls) { expect_selftest_passes("herk", full() ? 20 : 1); }

// Clang splits vectors that are too wide, so this machine can run another's tiles.
TEST(Herk, IsRightWhereverTheDiagonalCutsATileOfAnyWidth) {
  if (device() != cpu()) GTEST_SKIP() << "for the CPU's candidates";
  Context context{Config{}};
  for (const auto& [vector_bytes, dtype] : {std::pair(16, DType::c128), {64, DType::c64}}) {
    Target target(context.backend(cpu()));
    target.info = with_vector_bytes(target.info, vector_bytes);
    target.info.cpu.vector_registers = 32;
    const OwnedOp op = Herk{.uplo = vector_bytes == 16 ? Uplo::upper : Uplo::lower, .beta = 2};
    for (Index n = 2; n <= 64; ++n) {
      const Layout layouts[] = {padded(dtype, n, 19), padded(dtype, n, n)};
      const Signature call =
          Signature::of_layouts(context.family("herk"), op.view(), layouts, target.info);
      for (const Verdict& verdict :
           test_call(context, call, target, {"triangular_6x4", "gram"}, 1)) {
        ASSERT_EQ(verdict.failure, "") << verdict.kernel;
      }
    }
  }
}

TEST(ComplexMatmul, CompilesForEveryProcessor) {
  if (device() != cpu() || !full()) GTEST_SKIP() << "for the CPU's full run";
  for (const DType dtype : {DType::c64, DType::c128}) {
    const Layout square = padded(dtype, 15, 15);
    expect_compiles_everywhere({Matmul{.alpha = Z(0, 1)}, {square, square, square}});
  }
}

}  // namespace
}  // namespace accy::test
