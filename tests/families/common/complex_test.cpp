// Complex tensors in every kernel of the ops that move or total them. The meaning of expressions is
// checked against NumPy, in tests/python/test_complex.py.
#include <complex>
#include <numeric>

#include "runtime/plan/analysis.hpp"
#include "runtime/tuning/selftest.hpp"
#include "tests/harness/harness.hpp"
#include "tests/harness/instruction_sets.hpp"

namespace accy::test {
namespace {

using enum DType;
using Single = std::complex<float>;

Layout dense(DType dtype, const Dims& shape) { return Layout::row_major(dtype, shape); }
Layout transposed(DType dtype, const Dims& shape) { return {dtype, shape, {1, shape[0]}}; }

struct Case {
  const char* why;
  Sample sample;
};

std::vector<Case> cases() {
  const Dims plane{70, 131};
  const Dims line{9'001};
  const Dims columns{300, 22};
  return {
      {"a plain copy", {Copy{}, {dense(c64, line), dense(c64, line)}}},
      {"a transpose", {Copy{}, {transposed(c64, plane), dense(c64, plane)}}},
      {"a transpose of 16 bytes", {Copy{}, {transposed(c128, plane), dense(c128, plane)}}},
      {"a narrowing", {Copy{}, {{c128, line, {-1}}, dense(c64, line)}}},
      {"a map of unlike inputs",
       {Map{"e0 / e1 + e2 * index(1)"},
        {transposed(c64, plane), dense(c128, {70, 1}), transposed(u8, plane), dense(c128, plane)}}},
      {"a real result", {Map{"abs(exp(e0))"}, {{c64, plane, {262, 2}}, dense(f16, plane)}}},
      {"a gather", {Gather{}, {dense(c64, {9, 34}), dense(i32, {50}), dense(c64, {50, 34})}}},
      {"a widening gather",
       {Gather{}, {dense(f32, {9, 34}), dense(i32, {50}), dense(c128, {50, 34})}}},
      {"a compaction",
       {Compact{}, {dense(c128, line), dense(boolean, line), dense(c128, line), dense(i64, {})}}},
      {"sorted values",
       {Sort{},
        {dense(i16, {3, 30}), transposed(c64, {3, 30}), dense(i16, {3, 30}),
         dense(c128, {3, 30})}}},
      {"a running sum in segments",
       {Scan{.reverse = true}, {dense(c64, line), dense(u8, line), dense(c64, line)}}},
      {"a running product", {Scan{.combine = "prod"}, {dense(c128, line), dense(c128, line)}}},
      {"running sums from an identity",
       {Scan{.axis = 0, .identity = "complex(1, 2)", .exclusive = true},
        {dense(c128, columns), dense(c128, columns)}}},
      {"running products side by side",
       {Scan{.axis = 0, .combine = "prod"}, {dense(c64, columns), dense(c64, columns)}}},
      {"a sum", {Reduce{}, {dense(c64, line), dense(c128, {})}}},
      {"a product", {Reduce{.combine = "prod"}, {dense(c128, line), dense(c128, {})}}},
      {"products side by side",
       {Reduce{.axes = {0}, .combine = "prod"}, {dense(c64, columns), dense(c64, {22})}}},
      {"sums of segments", {SegmentSum{}, {dense(c64, line), dense(i64, {8}), dense(c64, {7})}}},
  };
}

// With tensors aligned to 16 bytes, and only as their parts are. Unless the test is full, it takes
// every seventh kernel.
TEST(Complex, KernelsAreRightAtEitherAlignment) {
  Context context(Config{});
  const Target target = context.backend(device());
  int turn = 0;
  for (const auto& [why, sample] : cases()) {
    for (const bool by_parts : {false, true}) {
      Signature signature = Signature::of_layouts(context.family(sample.op.view().name),
                                                  sample.op.view(), sample.layouts, target.info);
      for (Operand& operand : signature.operands) {
        if (by_parts && is_complex(operand.dtype)) operand.alignment = alignment_of(operand.dtype);
      }
      const Analysis analysis(signature, target.info);
      std::vector<std::string> kernels;
      for (const Candidate* candidate : analysis.ranked()) {
        if (full() || ++turn % 7 == 0) kernels.push_back(candidate->name);
      }
      for (const Verdict& verdict : test_call(context, signature, target, kernels, 1)) {
        EXPECT_EQ(verdict.failure, "") << why << ": " << verdict.kernel;
      }
    }
  }
}

// The CPU's plans do not tell the two alignments apart, so its kernels must.
TEST(Complex, StreamsToAnArrayAlignedOnlyAsItsParts) {
  if (device() != cpu()) GTEST_SKIP() << "only the CPU streams";
  constexpr Index kSide = 100;
  std::vector<Single> x(kSide * kSide);
  for (std::size_t i = 0; i < x.size(); ++i) x[i] = {float(i), -float(i)};
  std::vector<float> parts(2 * x.size() + 1);
  const Tensor out = view(parts.data() + 1, c64, {kSide, kSide});
  const auto written = std::span(static_cast<const Single*>(out.data()), x.size());
  run(Copy{}, {view(x.data(), {kSide, kSide}), out}, {.kernel = "vector_stream"});
  EXPECT_THAT(x, testing::ElementsAreArray(written));
  std::ranges::fill(parts, 0);
  run(Copy{}, {view(x.data(), {kSide, kSide}).transpose(), out}, {.kernel = "transpose_stream"});
  for (Index i = 0; i < kSide * kSide; ++i) {
    ASSERT_EQ(written[i], x[i % kSide * kSide + i / kSide]) << i;
  }
}

// Any group of the large factors overflows, and any of the small ones vanishes.
TEST(Complex, AProductIsFiniteWhereTheLoopsIs) {
  std::vector<Single> factors{0x1p-120F};
  for (int round = 0; round < 500; ++round) {
    factors.insert(factors.end(), 4, {0, 0x1p60F});
    factors.insert(factors.end(), 4, {0, 0x1p-60F});
  }
  const Array x(factors);
  const auto total = Array<Single>::filled({}, 0);
  run(Reduce{.combine = "prod"}, {x, total});
  EXPECT_EQ(total.values()[0], factors[0]);
  run(Scan{.combine = "prod"}, {x, x});
  std::partial_sum(factors.begin(), factors.end(), factors.begin(), std::multiplies());
  EXPECT_EQ(x.values(), factors);
}

TEST(Complex, CompilesForEveryProcessor) {
  if (device() != cpu() || !full()) GTEST_SKIP() << "for a full test of the CPU";
  for (const Case& each : cases()) {
    const Sample& sample = each.sample;
    if (sample.op.view().name != "sort") expect_compiles_everywhere(sample);
  }
}

}  // namespace
}  // namespace accy::test
