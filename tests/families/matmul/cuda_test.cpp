// The tensor-core kernels of matmul and syrk: their edges, their rounding, when they are chosen,
// and what gpusim counts of their work. Calls keep to a few layouts, since each costs a compile.
#include <cmath>
#include <limits>

#include "jit/backend.hpp"
#include "runtime/plan/lower.hpp"
#include "runtime/tuning/selftest.hpp"
#include "tests/gpusim/gpusim.hpp"
#include "tests/harness/harness.hpp"

namespace accy::test {
namespace {

using enum DType;
using testing::Each;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

const std::string kMma = "mma_64x64_k4_s4";
const std::string kLoaders = "mma_128x128_k4_s4_loaders";
const std::string kWgmma = "wgmma_128x128_k4_s6";

Context& context() {
  static auto* const shared = new Context(Config{});
  return *shared;
}

Signature signature_of(const Sample& call, const DeviceInfo& device) {
  return Signature::of_layouts(context().family(call.op.view().name), call.op.view(), call.layouts,
                               device);
}

// Lines so far apart that TMA takes even a few of them.
Layout pitched(DType dtype, Index rows, Index columns, bool by_columns = false) {
  constexpr Index kPitch = 16384;
  return {dtype, {rows, columns}, {by_columns ? 1 : kPitch, by_columns ? kPitch : 1}};
}

Layout dense(DType dtype, const Dims& shape) { return Layout::row_major(dtype, shape); }

Sample product(DType dtype, Index m, Index n, Index k, Index batches = 1, const Matmul& op = {}) {
  return {op,
          {dense(dtype, {batches, m, k}), dense(dtype, {batches, k, n}),
           dense(dtype, {batches, m, n})}};
}

// On two multiprocessors, so that persistent blocks take several tiles. No names means every
// tensor-core candidate that fits. Returns the counts of the last launch.
GpusimCounters expect_right(const Sample& call, std::vector<std::string> kernels = {}) {
  Target target = context().backend(cuda(0));
  target.info.units = 2;
  const Signature signature = signature_of(call, target.info);
  if (kernels.empty()) {
    const Analysis analysis(signature, target.info);
    for (const Candidate* candidate : analysis.ranked()) {
      if (candidate->name.find("mma") != std::string::npos) kernels.push_back(candidate->name);
    }
    EXPECT_FALSE(kernels.empty());
  }
  for (const Verdict& verdict : test_call(context(), signature, target, kernels, 1)) {
    EXPECT_EQ(verdict.failure, "") << verdict.kernel;
  }
  GpusimCounters counters{};
  gpusimLastCounters(&counters);
  return counters;
}

std::string choice(const Sample& call, std::string_view architecture) {
  const DeviceInfo device = describe_architecture(architecture);
  const Signature signature = signature_of(call, device);
  return Analysis(signature, device).predicted_best().name;
}

TEST(TensorCores, AreRightOnBothSidesOfTilesAndStages) {
  const struct {
    const char* why;
    Index m, n, k;
  } cases[] = {{"less than a step", 9, 8, 8},
               {"exactly a tile and a stage", 128, 128, 64},
               {"a tile and a stage, and a little", 129, 136, 72},
               {"as many stages as the rings hold", 17, 24, 4 * 64},
               {"a second lap of the rings", 17, 24, 7 * 64 + 8},
               {"tiles that begin in the middle of a lap", 9, 4 * 128 + 8, 5 * 64},
               {"a second group of tile rows", 8 * 128 + 1, 136, 8}};
  for (const auto& [why, m, n, k] : cases) {
    SCOPED_TRACE(why);
    expect_right({Matmul{}, {pitched(bf16, m, k), pitched(bf16, k, n), pitched(bf16, m, n)}},
                 full() ? std::vector<std::string>{} : std::vector{kMma, kLoaders, kWgmma});
  }
}

TEST(TensorCores, AreRightOnRaggedTransposedFactorsWithAnEpilogue) {
  expect_right({Matmul{.alpha = 2, .beta = 1, .epilogue = "relu(x + e0)"},
                {pitched(f16, 67, 131, true), pitched(f16, 131, 133, true), dense(f16, {133}),
                 dense(f32, {67, 133})}},
               full() ? std::vector<std::string>{} : std::vector{kMma, kWgmma});
}

TEST(TensorCores, AreRightForEveryTypeAndLayout) {
  if (!full()) GTEST_SKIP() << "set ACCY_TEST_FULL=1";
  for (const DType in : {f16, bf16, f32, f64, i8, u8}) {
    for (const int layout : {0, 1, 2, 3}) {
      SCOPED_TRACE(formatted("{}, layout {}", in, layout));
      std::vector<std::string> kernels{kMma};
      if (bytes_of(in) <= 2) kernels.push_back(kWgmma);
      // The copy that transposes bytes for wgmma is dense, and must still span 128 KiB.
      const Index k = bytes_of(in) == 1 ? 1990 : 150;
      expect_right({Matmul{.tf32 = true},
                    {pitched(in, 70, k, layout & 1), pitched(in, k, 72, layout & 2),
                     pitched(bytes_of(in) == 1 ? i32 : in, 70, 72)}},
                   kernels);
    }
  }
}

TEST(TensorCores, GiveTheSameBitsWhateverTheAlignmentAndKeepInfinityInItsRow) {
  constexpr Index kSide = 16;
  constexpr Index kDepth = 200;
  Random random(1);
  std::vector<accy::bf16> values(kSide * kDepth);
  for (accy::bf16& value : values) value = accy::bf16(float(random.unit() + 0.5));
  // In the last place of k, where padding would turn it into NaN.
  std::vector<accy::bf16> left = values;
  left[kDepth - 1] = accy::bf16(std::numeric_limits<float>::infinity());

  const auto result = [&](int offset) {
    std::vector<accy::bf16> placed(offset);
    placed.insert(placed.end(), left.begin(), left.end());
    const Array<accy::bf16> a(placed);
    const auto c = Array<accy::bf16>::filled({kSide, kSide}, accy::bf16(0.0F));
    run(Matmul{},
        {view(a.data() + offset, {kSide, kDepth}, device()),
         Array<accy::bf16>(values, {kDepth, kSide}), c},
        {.kernel = kMma});
    const std::vector<accy::bf16> sums = c.values();
    return std::vector<float>(sums.begin(), sums.end());
  };
  const std::vector<float> aligned = result(0);
  EXPECT_EQ(result(1), aligned);
  for (Index i = 0; i < kSide * kSide; ++i) {
    EXPECT_EQ(std::isinf(aligned[i]), i < kSide) << i;
    EXPECT_GT(aligned[i], kDepth / 4) << i;
  }
}

TEST(TensorCores, RoundF32ToTheNearestTf32AndOnlyIfAllowed) {
  const auto a = Array<float>::filled({4, 4}, 1 + 0x1p-11F + 0x1p-12F);
  const auto b = Array<float>::filled({4, 4}, 0.25);
  const auto c = Array<float>::filled({4, 4}, 0);
  EXPECT_THAT(fitting_kernels(Matmul{}, {a, b, c}), Each(Not(HasSubstr("mma"))));
  run(Matmul{.tf32 = true}, {a, b, c}, {.kernel = "mma_32x32_k2_s2"});
  EXPECT_THAT(c.values(), Each(1 + 0x1p-10F));
}

TEST(TensorCores, AreChosenWithWgmmaOnHopper) {
  using testing::MatchesRegex;
  for (const std::string_view gpu : {"sm_75", "sm_80", "sm_86", "sm_90", "sm_100", "sm_120"}) {
    SCOPED_TRACE(gpu);
    const DType half = gpu == "sm_75" ? f16 : bf16;
    const std::string best = gpu == "sm_90" ? "wgmma_" : "mma_";
    EXPECT_THAT(choice(product(half, 8192, 8192, 8192), gpu), StartsWith(best + "128x"));
    EXPECT_THAT(choice(product(half, 4095, 4097, 4093), gpu), StartsWith(best));
    EXPECT_THAT(choice(product(half, 32, 50257, 768), gpu), StartsWith("mma_32x"));
    EXPECT_THAT(choice(product(half, 16, 4096, 4096), gpu), StartsWith("mma_"));
    EXPECT_THAT(choice(product(half, 128, 128, 262144), gpu), MatchesRegex(best + ".*_split"));
    EXPECT_THAT(choice(product(half, 32, 32, 32, 4096), gpu), StartsWith("mma_32x32"));
    EXPECT_THAT(choice({Syrk{}, {dense(half, {4096, 4096}), dense(half, {4096, 4096})}}, gpu),
                StartsWith("triangular_" + best));
    EXPECT_THAT(choice({Syrk{}, {dense(f32, {4096, 64, 256}), dense(f32, {4096, 64, 64})}}, gpu),
                StartsWith("gram_tiled_64"));
  }
  EXPECT_THAT(choice(product(f32, 4096, 4096, 4096, 1, {.tf32 = true}), "sm_90"),
              StartsWith("mma_"));
  EXPECT_THAT(choice(product(f64, 4096, 4096, 4096), "sm_90"), StartsWith("mma_"));
}

TEST(TensorCores, CopyUnalignedFactorsOnlyWhereTheyAreReadManyTimes) {
  const DeviceInfo device = describe_architecture("sm_90");
  const auto copies = [&](const Sample& call) {
    const Signature signature = signature_of(call, device);
    const Analysis analysis(signature, device);
    const Program program = lower(analysis, analysis.predicted_best());
    return std::ranges::count_if(
        program.steps, [](const Step& step) { return std::holds_alternative<Call>(step); });
  };
  EXPECT_EQ(copies(product(bf16, 4096, 4096, 4096)), 0);
  EXPECT_EQ(copies(product(bf16, 4095, 4097, 4093)), 2);
  EXPECT_EQ(copies(product(bf16, 32, 50257, 768)), 0);
}

TEST(CudaMatmul, MainLoopsHaveNoBankConflicts) {
  struct Case {
    DType in, out;
    std::string kernel;
  };
  std::vector<Case> cases{{bf16, bf16, kMma}, {bf16, bf16, kLoaders}, {f32, f32, kMma},
                          {f64, f64, kMma},   {i8, i32, kMma},        {f64, f64, "tiled_64x64x16"}};
  if (full()) {
    for (const char* tile : {"64x64x16", "32x32x16", "16x64x16", "64x16x16"}) {
      for (const DType dtype : {f32, i64})
        cases.push_back({dtype, dtype, formatted("tiled_{}", tile)});
    }
  }
  for (const Case& each : cases) {
    for (int layout = 0; layout < (full() ? 4 : 1); ++layout) {
      const auto conflicts = [&](Index k) {
        const Sample call{Matmul{.tf32 = true},
                          {pitched(each.in, 64, k, layout & 1), pitched(each.in, k, 64, layout & 2),
                           dense(each.out, {64, 64})}};
        return expect_right(call, {each.kernel}).bank_conflicts;
      };
      EXPECT_EQ(conflicts(256), conflicts(128))
          << formatted("{}, {}, layout {}", each.kernel, each.in, layout);
    }
  }
}

TEST(CudaSyrk, TriangularDoesLittleOverHalfOfTheArithmetic) {
  const Sample syrk{Syrk{}, {dense(bf16, {1024, 8}), dense(bf16, {1024, 1024})}};
  const GpusimCounters half = expect_right(syrk, {"triangular_" + kMma});
  const GpusimCounters whole = expect_right(product(bf16, 1024, 1024, 8), {kMma});
  EXPECT_LE(half.tensor_multiplies, whole.tensor_multiplies * 6 / 10);
  EXPECT_GE(half.tensor_multiplies, whole.tensor_multiplies / 2);
}

TEST(CudaSyrk, GramReadsAOnce) {
  for (const auto& [dtype, kernel] :
       {std::pair(f32, "gram_tiled_64x64x16"), std::pair(bf16, "gram_mma_64x64_k4_s4")}) {
    const Sample call{Syrk{}, {dense(dtype, {3, 56, 200}), dense(dtype, {3, 56, 56})}};
    EXPECT_EQ(expect_right(call, {kernel}).global_bytes_read, bytes_of(dtype) * 3 * 56 * 200)
        << kernel;
  }
}

TEST(CudaSyrk, CoversEveryPartForOddAndEvenCountsOfTiles) {
  for (const Uplo uplo : {Uplo::lower, Uplo::upper, Uplo::full}) {
    if (uplo != Uplo::lower && !full()) continue;
    for (const Index n : {64, 72, 136, 200, 264}) {
      expect_right({Syrk{.uplo = uplo}, {pitched(bf16, n, 72), dense(bf16, {n, n})}},
                   full() ? std::vector<std::string>{} : std::vector{"triangular_" + kMma});
    }
  }
}

}  // namespace
}  // namespace accy::test
