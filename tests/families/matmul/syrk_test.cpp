#include <limits>

#include "tests/harness/harness.hpp"

namespace accy::test {
namespace {

using testing::Each;
using testing::ElementsAre;
using Floats = Array<float>;

constexpr float kNaN = std::numeric_limits<float>::quiet_NaN();

// For tests of what all kernels share, where another kernel would only cost another compile.
constexpr RunOptions kGeneral{.kernel = "general"};

TEST(Syrk, WritesOnlyThePartItIsAskedFor) {
  const Floats a({1, 2, 3, 4, 5, 6}, {2, 3});
  const auto result = [&](Uplo uplo) {
    const auto c = Floats::filled({2, 2}, -1);
    run(Syrk{.uplo = uplo}, {a, c}, kGeneral);
    return c.values();
  };
  EXPECT_THAT(result(Uplo::lower), ElementsAre(14, -1, 32, 77));
  EXPECT_THAT(result(Uplo::upper), ElementsAre(14, 32, -1, 77));
  EXPECT_THAT(result(Uplo::full), ElementsAre(14, 32, 32, 77));
}

TEST(Syrk, TheHalvesAreThoseOfTheIndicesNotOfMemory) {
  const Floats a({1, 2, 3, 4, 5, 6}, {2, 3});
  const auto c = Floats::filled({2, 2}, -1);
  run(Syrk{}, {a, c.tensor().transpose(0, 1)}, kGeneral);
  EXPECT_THAT(c.values(), ElementsAre(14, 32, -1, 77));
}

TEST(Syrk, TransMultipliesTheColumnsOfEachMatrix) {
  const Floats a({1, 2, 3, 4}, {2, 1, 2});
  const auto c = Floats::filled({2, 2, 2}, -1);
  run(Syrk{.trans = true}, {a, c}, kGeneral);
  EXPECT_THAT(c.values(), ElementsAre(1, -1, 2, 4, 9, -1, 12, 16));
}

TEST(Syrk, ABroadcastBatchOfSingleRowsStaysABatch) {
  const Floats a({3, 4}, {2});
  const auto c = Floats::filled({3, 1, 1}, -1);
  run(Syrk{}, {view(a.data(), {3, 1, 2}, {0, 0, 1}, device()), c}, kGeneral);
  EXPECT_THAT(c.values(), Each(25));
}

TEST(Syrk, EachElementOfAFullResultAddsItsOwnC) {
  const Floats a({1, 2, 3, 4}, {2, 2});
  const Floats c({1, 2, 3, 4}, {2, 2});
  run(Syrk{.uplo = Uplo::full, .alpha = 2, .beta = 10}, {a, c}, kGeneral);
  EXPECT_THAT(c.values(), ElementsAre(20, 42, 52, 90));
}

TEST(Syrk, NeverReadsCWhenBetaIsZero) {
  const Syrk op{.uplo = Uplo::full};
  for (const int n : {1, 65}) {
    const auto a = Floats::filled({n, n}, 2);
    for (const std::string& kernel : fitting_kernels(op, {a, Floats::filled({n, n}, 0)})) {
      if (n == 1 && kernel != "general" && !full()) continue;
      const auto c = Floats::filled({n, n}, kNaN);
      run(op, {a, c}, {.kernel = kernel});
      EXPECT_THAT(c.values(), Each(4 * n)) << kernel;
    }
  }
}

TEST(Syrk, AnEmptyKOrAnAlphaOfZeroGivesBetaTimesC) {
  const auto c = Floats::filled({2, 2}, 7);
  run(Syrk{.beta = 2}, {Floats::filled({2, 0}, 0), c});
  EXPECT_THAT(c.values(), ElementsAre(14, 7, 14, 14));
  run(Syrk{.alpha = 0, .beta = 2}, {Floats::filled({2, 2}, kNaN), c});
  EXPECT_THAT(c.values(), ElementsAre(28, 7, 28, 28));
  EXPECT_NO_THROW(run(Syrk{}, {Floats::filled({0, 2}, 0), Floats::filled({0, 0}, 0)}));
}

TEST(Syrk, MayOverwriteItsInput) {
  const Floats a({1, 2, 3, 4}, {2, 2});
  run(Syrk{}, {a, a}, kGeneral);
  EXPECT_THAT(a.values(), ElementsAre(5, 2, 11, 25));
}

TEST(Syrk, AFullResultIsSymmetricToTheBit) {
  constexpr int kN = 65;
  constexpr int kK = 2100;
  Random random(1);
  std::vector<float> values(std::size_t{kN} * kK);
  for (float& value : values) value = float(random.unit() - 0.5);
  const Floats a(values, {kN, kK});
  const Syrk op{.uplo = Uplo::full};
  for (const std::string& kernel : fitting_kernels(op, {a, Floats::filled({kN, kN}, 0)})) {
    const auto c = Floats::filled({kN, kN}, kNaN);
    run(op, {a, c}, {.kernel = kernel});
    const std::vector<float> result = c.values();
    for (int i = 0; i < kN; ++i) {
      for (int j = 0; j <= i; ++j) ASSERT_EQ(result[i * kN + j], result[j * kN + i]) << kernel;
    }
  }
}

TEST(Syrk, RefusesWhatDoesNotFit) {
  const auto a = Floats::filled({2, 3}, 1);
  const auto c = Floats::filled({2, 2}, 7);
  const Array<int> whole = Array<int>::filled({2, 2}, 1);
  expect_refusal([&] { run(Syrk{.trans = true}, {a, c}); }, {"syrk", "a.T @ a", "[3, 3]"});
  expect_refusal([&] { run(Syrk{}, {Floats::filled({2}, 1), c}); }, {"two axes", "f32[2]"});
  expect_refusal([&] { run(Syrk{}, {a, a, c}); }, {"3 tensors"});
  expect_refusal([&] { run(Syrk{.alpha = 0.5}, {whole, whole}); }, {"alpha", "0.5"});
  expect_refusal([&] { run(Syrk{}, {a, view(c.data(), {2, 2}, {0, 1}, device())}); },
                 {"overlaps itself"});
  EXPECT_THAT(c.values(), Each(7));
}

TEST(Syrk, EveryCandidateMatchesTheReference) { expect_selftest_passes("syrk", full() ? 30 : 1); }

}  // namespace
}  // namespace accy::test
