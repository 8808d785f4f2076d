// MatmulTopK. Each distinct kernel costs a compile, so the quick tests share a few epilogues.
#include <cmath>
#include <limits>
#include <numeric>

#include "families/common/sampling.hpp"
#include "families/common/trend.hpp"
#include "jit/backend.hpp"
#include "runtime/plan/planner.hpp"
#include "runtime/tuning/selftest.hpp"
#include "runtime/workload/text.hpp"
#include "tests/harness/harness.hpp"
#include "tests/harness/instruction_sets.hpp"

namespace accy::test {
namespace {

using testing::ElementsAre;

constexpr std::string_view kDistance = "e0 - 2 * x";

Layout dense(const Dims& shape, DType dtype = DType::f32) {
  return Layout::row_major(dtype, shape);
}
// A b whose columns are contiguous.
Layout points(Index count, Index features, DType dtype = DType::f32) {
  return {dtype, {features, count}, {Index{1}, features}};
}
Sample nearest(Index queries, Index count, Index features, Index k,
               std::string_view epilogue = kDistance) {
  return {MatmulTopK{.k = k, .smallest = true, .epilogue = epilogue},
          {dense({queries, features}), points(count, features), dense({count}), dense({queries, k}),
           dense({queries, k}, DType::i64)}};
}

TEST(MatmulTopK, KeepsTheFirstOfEqualScores) {
  const Array<float> a({1, 2, -1, 0}, {2, 2});
  const Array<float> b({1, 3, 1, 0, 1, 0, 1, 2}, {2, 4});
  const auto values = Array<float>::filled({2, 2}, 0);
  const auto indices = Array<Index>::filled({2, 2}, 0);
  run(MatmulTopK{.k = 2}, {a, b, values, indices});
  EXPECT_THAT(values.values(), ElementsAre(4, 3, 0, -1));
  EXPECT_THAT(indices.values(), ElementsAre(3, 0, 3, 0));

  expect_refusal([&] { run(MatmulTopK{.k = 5}, {a, b, values, indices}); }, {"0 to 4", "k is 5"});
  expect_refusal([&] { run(MatmulTopK{.k = 1}, {a, b, values, indices}); }, {"values", "[2, 1]"});
  expect_refusal([&] { run(MatmulTopK{.k = 2}, {a, b, indices, values}); }, {"i32 or i64"});
  expect_refusal([&] { run(MatmulTopK{.k = 2}, {b, b, values, indices}); }, {"inner sizes"});
  expect_refusal([&] { run(MatmulTopK{.k = 2}, {a, b, a, values, indices}); }, {"epilogue"});
  const Array<float> vector({1, 2});
  expect_refusal([&] { run(MatmulTopK{}, {vector, vector, values, indices}); }, {"no axis"});
}

// The last tile has fewer new columns than k, and the last tile of rows is short.
TEST(MatmulTopK, MergesTilesAndCountsPositionsAcrossThem) {
  const std::string_view epilogue = "index(0) * 4 == index(1) ? -99 : e0 - 2 * x";
  expect_every_kernel_right(nearest(130, 512 + 2, 8, 3, epilogue));
  if (device() == cpu() || full())
    expect_every_kernel_right(nearest(130, 3 * 512 + 2, 8, 3, epilogue));
}

// Scores of fractions, which the screen must round, beside Matmul's own bits and a stable sort.
class Screening : public testing::Test {
 protected:
  static constexpr Index kQueries = 21;
  static constexpr Index kPoints = 1501;
  static constexpr Index kFeatures = 37;

  void SetUp() override {
    if (device() != cpu()) GTEST_SKIP() << "only the CPU has fused kernels";
    for (std::vector<float>* numbers : {&queries_, &points_, &extra_}) {
      for (float& number : *numbers) number = float(2 * random_.unit() - 1);
    }
  }

  void expect_as_matmul(const MatmulTopK& op) {
    const Tensor a = view(queries_.data(), {kQueries, kFeatures});
    const Tensor b = view(points_.data(), {kPoints, kFeatures}).transpose();
    const Tensor extra = view(extra_.data(), {kPoints});
    std::vector<float> scores(kQueries * kPoints);
    run(Matmul{.epilogue = op.epilogue}, {a, b, extra, view(scores.data(), {kQueries, kPoints})},
        {.kernel = "general"});
    std::vector<Index> expected;
    for (Index query = 0; query < kQueries; ++query) {
      const float* row = &scores[query * kPoints];
      const auto less = [&](Index i, Index j) {
        return !std::isnan(row[i]) && !(row[i] >= row[j]);
      };
      std::vector<Index> order(kPoints);
      std::iota(order.begin(), order.end(), 0);
      std::partial_sort(order.begin(), order.begin() + op.k, order.end(), [&](Index i, Index j) {
        return less(i, j) ? op.smallest : less(j, i) ? !op.smallest : i < j;
      });
      expected.insert(expected.end(), order.begin(), order.begin() + op.k);
    }

    std::vector<float> values(expected.size());
    std::vector<Index> indices(expected.size());
    const std::vector tensors{a, b, extra, view(values.data(), {kQueries, op.k}),
                              view(indices.data(), {kQueries, op.k})};
    for (const std::string& kernel : fitting_kernels(op, tensors)) {
      if (kernel.starts_with("tiles")) continue;
      run(op, tensors, {.kernel = kernel});
      ASSERT_EQ(indices, expected) << kernel << ", k = " << op.k << ", " << op.epilogue;
      for (Index i = 0; i < std::ssize(values); ++i) {
        const float score = scores[i / op.k * kPoints + indices[i]];
        ASSERT_TRUE(values[i] == score || (std::isnan(values[i]) && std::isnan(score))) << i;
      }
    }
  }

  void expect_all_as_matmul() {
    for (const Index k : {1, 10, 100}) {
      expect_as_matmul({k, true, kDistance});
      expect_as_matmul({k, false, "x * e0"});
      if (!full()) continue;
      expect_as_matmul({k, false, kDistance});
      expect_as_matmul({k, true, "x / e0 + 1"});
    }
  }

  Random random_{7};
  std::vector<float> queries_ = std::vector<float>(kQueries * kFeatures);
  std::vector<float> points_ = std::vector<float>(kPoints * kFeatures);
  std::vector<float> extra_ = std::vector<float>(kPoints);
};

TEST_F(Screening, LosesNoRandomPoint) { expect_all_as_matmul(); }

TEST_F(Screening, LosesNoPointAmongThoseThatRoundAlike) {
  for (const float spread : {1e-3F, 1e-5F, 0.0F}) {
    for (float& number : points_) number = 1 + spread * float(random_.unit());
    std::ranges::fill(extra_, -1);
    expect_all_as_matmul();
  }
}

TEST_F(Screening, LosesNoPointIfEachIsBetterThanTheLast) {
  for (Index i = 0; i < std::ssize(points_); ++i) points_[i] = float(i) / 1e4F;
  expect_all_as_matmul();
}

TEST_F(Screening, LosesNoPointOfAnySize) {
  using Limits = std::numeric_limits<float>;
  for (std::vector<float>* vectors : {&queries_, &points_}) {
    for (Index first = 0; first < std::ssize(*vectors); first += kFeatures) {
      const float scale = random_.pick({0.0F, 1e-42F, 1e-25F, 1e-13F, 1.0F, 1.0F, 1e11F, 1e25F});
      for (Index i = first; i < first + kFeatures; ++i) (*vectors)[i] *= scale;
    }
  }
  expect_all_as_matmul();
  for (int i = 0; i < 30; ++i) {
    for (std::vector<float>* numbers : {&points_, &extra_}) {
      (*numbers)[random_.between(0, std::ssize(*numbers) - 1)] =
          random_.pick({0.0F, Limits::quiet_NaN(), Limits::infinity(), -Limits::infinity()});
    }
  }
  queries_[5] = Limits::quiet_NaN();
  expect_all_as_matmul();
}

TEST(MatmulTopK, KnowsHowAScoreMovesWithItsSum) {
  using enum expression::Trend;
  for (const auto& [text, trend] : {std::pair("e0 - 2 * x", falling),
                                    {"(x + e0) / -3", falling},
                                    {"1 - -x", rising},
                                    {"x * e0", monotone},
                                    {"x * 0", monotone},
                                    {"e0 / x", unknown},
                                    {"y = x + 1; y * y", unknown},
                                    {"abs(x)", unknown},
                                    {"i32(x)", unknown},
                                    {"e0", unknown}}) {
    const Expression epilogue("epilogue", text, {"x", "e0"}, DType::f32);
    EXPECT_EQ(expression::trend_of(epilogue, 0), trend) << text;
  }
}

Signature signature_of(const Sample& call, const DeviceInfo& info) {
  const Family& family = find_family(builtin_families(), "matmul-topk");
  return Signature::of_layouts(family, call.op.view(), call.layouts, info);
}

// Only planned, so the sizes can be any.
TEST(MatmulTopK, HasAtMost64MiBOfScratch) {
  Context context{Config{}};
  DeviceInfo info = describe_architecture(device() == cpu() ? "x86-64-v3" : "sm_90");
  Random random(3);
  for (int draw = 0; draw < (full() ? 1000 : 150); ++draw) {
    if (device() == cpu()) info.units = random.pick({1, 2, 32, 128});
    const Index count = random_size(1 << 30, random);
    const Index queries = random_size(1 << 24, random);
    const Index features = 32 * random_size(random.chance(0.9) ? 128 : 1 << 13, random);
    Sample call =
        nearest(queries, count, features, random_size(std::min<Index>(count, 1 << 18), random),
                random.chance(0.8) ? kDistance : "x + e0 * index(1)");
    using enum DType;
    call.layouts[0].dtype = random.pick({f32, f32, bf16, f64, i8});
    call.layouts[1].dtype = random.pick({call.layouts[0].dtype, q4_0});
    call.layouts[3].dtype = promoted_type(call.layouts[0].dtype, random.pick({f32, bf16}));
    const Signature signature = signature_of(call, info);
    const PlannedCall planned = plan_call(context, signature, info, {});
    EXPECT_LE(scratch_bytes(planned), 64 << 20) << planned.choice.kernel << " on " << info.units
                                                << ": " << workload_line(signature, info, {});
  }
}

// The tensor cores take copies of factors with such strides, which count too.
TEST(MatmulTopK, HasAtMost64MiBOfScratchForUnalignedFactors) {
  Context context{Config{}};
  Random random(4);
  for (int draw = 0; draw < (full() ? 300 : 20); ++draw) {
    const DeviceInfo info = describe_architecture(random.pick({"sm_80", "sm_90"}));
    const DType dtype = random.pick({DType::f16, DType::i8, DType::f64});
    const Index count = 1000 + random_size(1 << 20, random);
    const Index features = random.pick({4097, 30'001, 1'000'001});
    Sample call = nearest(random_size(1 << 14, random), count, features, random_size(1000, random));
    call.layouts[0].dtype = dtype;
    call.layouts[1] =
        random.pick({points(count, features, dtype), dense({features, count}, dtype)});
    call.layouts[3].dtype = dtype == DType::i8 ? DType::i32 : dtype;
    const Signature signature = signature_of(call, info);
    EXPECT_LE(scratch_bytes(plan_call(context, signature, info, {})), 64 << 20)
        << workload_line(signature, info, {});
  }
}

// Clang splits or widens vectors that the machine lacks, so any width runs anywhere.
TEST(MatmulTopK, IsRightOnManyThreadsAndAtEveryVectorWidth) {
  if (device() != cpu()) GTEST_SKIP();
  Context context{Config{}};
  Target target{context.backend(cpu())};
  const DeviceInfo native = target.info;
  for (const int bytes :
       full() ? std::vector{16, 32, 64} : std::vector{int(native.cpu.vector_bytes)}) {
    target.info = with_vector_bytes(native, bytes);
    target.info.units = 7;
    target.info.launch_ns = 1;
    for (const Sample& call : {nearest(5, 9000, 17, 20), nearest(900, 70, 17, 1)}) {
      const Signature signature = signature_of(call, target.info);
      std::vector<std::string> kernels{"fused"};
      if (native.family == "x86-64") kernels.emplace_back("screened");
      for (const Verdict& verdict : test_call(context, signature, target, kernels, 1)) {
        EXPECT_EQ(verdict.failure, "") << "with vectors of " << bytes << " bytes";
      }
    }
  }
}

TEST(MatmulTopK, PassesSelftest) { expect_selftest_passes("matmul-topk", full() ? 60 : 1); }

TEST(MatmulTopK, CompilesEverywhere) {
  if (device() != cpu() || !full()) GTEST_SKIP();
  expect_compiles_everywhere(nearest(40, 600, 32, 5), "fused");
}

}  // namespace
}  // namespace accy::test
