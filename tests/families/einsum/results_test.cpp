#include <cmath>
#include <numeric>

#include "tests/harness/harness.hpp"

namespace accy {
namespace {

using test::Array;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using Floats = Array<float>;

Floats counting(const Dims& shape) {
  std::vector<float> values(Layout{.shape = shape}.size());
  std::iota(values.begin(), values.end(), 0);
  return {values, shape};
}

TEST(Einsum, TakesADiagonal) {
  const auto out = Floats::filled({2, 3}, NAN);
  run(Einsum{"aab->ab"}, {counting({2, 2, 3}), out});
  EXPECT_THAT(out.values(), ElementsAre(0, 1, 2, 9, 10, 11));
}

TEST(Einsum, SumOfNoTermsIsZero) {
  const Floats none({}, {0});
  const auto out = Floats::filled({2}, 7);
  run(Einsum{"ab,b,b->a"}, {Floats({}, {2, 0}), none, none, out});
  EXPECT_THAT(out.values(), ElementsAre(0, 0));

  // Even beside a NaN, and in an output with gaps.
  const auto spaced = Floats::filled({3}, 7);
  run(Einsum{"a,b->a"},
      {Floats::filled({2}, NAN), none, view(spaced.data(), {2}, {2}, test::device())});
  EXPECT_THAT(spaced.values(), ElementsAre(0, 7, 0));
}

TEST(Einsum, TakesScalarsAndBlanks) {
  for (const char* equation : {"a,->a", " a , -> a ", "a,", "\ta,\r\n->a\n", "... , ... -> ..."}) {
    const auto out = Floats::filled({2}, NAN);
    run(Einsum{equation}, {Floats({1, 2}, {2}), Floats({3}, {}), out});
    EXPECT_THAT(out.values(), ElementsAre(3, 6)) << equation;
  }
}

TEST(Einsum, ChainOfFortyMatrices) {
  const std::string labels = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcde";
  std::vector<std::string> terms(40);
  for (int i = 0; i < 40; ++i) terms[i] = labels.substr(i, 2);
  const std::string equation = joined(terms, ",");
  const Floats shear({1, 1, 0, 1}, {2, 2});
  const auto out = Floats::filled({2, 2}, NAN);
  std::vector<Tensor> tensors(40, shear);
  tensors.push_back(out);
  const ScopedPin pin("matmul", "general");
  run(Einsum{equation}, tensors);
  EXPECT_THAT(out.values(), ElementsAre(1, 40, 0, 1));
}

TEST(Einsum, OutputMayBeAnOperand) {
  const Floats a({1, 2, 3, 4}, {2, 2});
  const ScopedPin pin("matmul", "general");
  run(Einsum{"ij,jk,kl->il"}, {a, a, a, a});
  EXPECT_THAT(a.values(), ElementsAre(37, 54, 81, 118));
}

TEST(Einsum, IntermediatesHaveTheAccumulatorsType) {
  // 2049 is no f16, and 2049 * 3 rounds to 6148 where 2048 * 3 would give 6144.
  const Array<f16> a({f16(2048), f16(1)}, {2});
  const auto half = Array<f16>::filled({}, f16(0));
  run(Einsum{"i,->"}, {a, Array<f16>({f16(3)}, {}), half});
  EXPECT_EQ(float(half.values()[0]), 6148);

  const auto bytes = Array<std::int8_t>::filled({2, 2}, 100);
  const auto wide = Array<std::int32_t>::filled({2, 2}, 0);
  const ScopedPin pin("matmul", "general");
  run(Einsum{"ij,jk,kl->il"}, {bytes, bytes, bytes, wide});
  EXPECT_THAT(wide.values(), Each(4'000'000));
}

TEST(Einsum, AMatrixTimesItsTransposeIsASyrkOnlyWhileItIsOneMatrix) {
  const auto twos = Floats::filled({16, 128}, 2);
  const auto threes = Floats::filled({16, 128}, 3);
  const auto out = Floats::filled({16, 16}, NAN);
  const ScopedPin matmul("matmul", "general");
  const ScopedPin syrk("syrk", "general");
  const Einsum op{"ik,jk->ij"};
  const Plan plan = prepare(op, {twos, twos, out});
  EXPECT_THAT(plan.explain(), HasSubstr("syrk("));
  EXPECT_THAT(prepare(op, {twos, threes, out}).explain(), Not(HasSubstr("syrk(")));
  EXPECT_THAT(prepare(op, {twos, twos, out}, {.deterministic = true}).explain(),
              Not(HasSubstr("syrk(")));

  for (const Floats* second : {&twos, &threes, &twos}) {
    const float expected = second == &twos ? 4 * 128 : 6 * 128;
    plan.run({twos, *second, out});
    EXPECT_THAT(out.values(), Each(expected));
    copy(twos.tensor().slice(1, 0, 16), out);
    run(op, {twos, *second, out});
    EXPECT_THAT(out.values(), Each(expected));
  }
}

TEST(Einsum, PastTheMemoryLimitNothingIsWritten) {
  const auto a = Floats::filled({2, 2}, 1);
  const auto out = Floats::filled({2, 2}, 7);
  const ScopedPin pin("matmul", "general");
  test::expect_refusal(
      [&] { run(Einsum{.equation = "ij,jk,kl", .memory_limit = 7}, {a, a, a, out}); },
      {"memory_limit of 7", "needs 8"});
  EXPECT_THAT(out.values(), Each(7));
  run(Einsum{.equation = "ij,jk,kl", .memory_limit = 8}, {a, a, a, out});
  EXPECT_THAT(out.values(), Each(4));
}

TEST(Einsum, SlicesGiveTheWholeResult) {
  const struct {
    const char* why;
    const char* equation;
    std::vector<Dims> shapes;  // with the output's
    Index limit;
  } cases[] = {
      {"a label of the output", "ri,rj,rk->ijk", {{5, 7}, {5, 6}, {5, 9}, {7, 6, 9}}, 300},
      {"every label, raggedly", "ri,rj,rk->ijk", {{37, 3}, {37, 3}, {37, 2}, {3, 3, 2}}, 100},
      {"a sum before the last step",
       "ri,rj,rk,kl->ijl",
       {{99, 2}, {99, 2}, {99, 2}, {2, 50}, {2, 2, 50}},
       400},
      {"two nests",
       "ri,rj,rk,si,sj,sk->",
       {{41, 2}, {41, 2}, {41, 2}, {43, 2}, {43, 2}, {43, 2}, {}},
       300},
  };
  const ScopedPin pin("matmul", "general");
  for (const auto& [why, equation, shapes, limit] : cases) {
    SCOPED_TRACE(why);
    Sample sample{Einsum{.equation = equation, .memory_limit = limit}, {}};
    std::vector<Tensor> tensors;
    for (const Dims& shape : shapes) {
      sample.layouts.push_back(Layout::row_major(DType::f32, shape));
      tensors.push_back(sample.layouts.back().at(nullptr, test::device()));
    }
    test::expect_every_kernel_right(sample);
    EXPECT_THAT(prepare(Einsum{.equation = equation, .memory_limit = limit}, tensors).explain(),
                HasSubstr("slice_shapes"));
  }
}

TEST(Einsum, ASlicedOutputMayBeAnOperand) {
  const Floats a({1, 2, 3, 4}, {2, 2});
  const ScopedPin pin("matmul", "general");
  run(Einsum{.equation = "ij,jk,kl->il", .memory_limit = 8}, {a, a, a, a});
  EXPECT_THAT(a.values(), ElementsAre(37, 54, 81, 118));
}

TEST(Einsum, SlicesOfASumAreNotRoundedToTheOutput) {
  // Added in bf16, sums of a few ones would stop at a few hundred.
  const auto ones = Array<bf16>::filled({2048}, bf16(1));
  const auto out = Array<bf16>::filled({}, bf16(0));
  run(Einsum{.equation = "i,i,i->", .memory_limit = 40}, {ones, ones, ones, out});
  EXPECT_EQ(float(out.values()[0]), 2048);
}

TEST(Einsum, LongSumsStayAccurateHoweverTheyAreLowered) {
  const Index n = test::device() == cpu() ? 4096 : 2048;
  const Index rows = test::device() == cpu() ? 4096 : 32;
  const auto tenths = Floats::filled({n, rows}, 0.1F);
  const auto left = Floats::filled({n}, 1);
  const auto right = Floats::filled({rows}, 1);
  const auto out = Floats::filled({}, 0);
  // Its k of a few thousand would be one chain, were it not part of a longer sum.
  const ScopedPin pin("matmul", "general");
  for (const Index limit : {0, 64}) {
    run(Einsum{"i,ij,j->", Strategy::left_to_right, 1, 1, 0, limit}, {left, tenths, right, out});
    EXPECT_NEAR(out.values()[0] / (double(0.1F) * double(n * rows)), 1, 1e-5) << limit;
  }
}

TEST(Einsum, SumsBytesExactlyIntoAFloatingOutput) {
  std::vector<std::int8_t> values(1001);
  Random random(1);
  for (std::int8_t& value : values) value = std::int8_t(random.between(100, 127));
  // The large terms cancel, and leave what f32 would have lost.
  std::vector<std::int8_t> signs = values;
  values.insert(values.end(), signs.begin(), signs.end());
  signs = values;
  for (std::size_t i = 1002; i < signs.size(); ++i) signs[i] = std::int8_t(-signs[i]);
  const Array<std::int8_t> x(values);
  const auto out = Floats::filled({}, 0);
  run(Einsum{"i,i,i,i->"}, {x, x, x, Array<std::int8_t>(signs), out});
  EXPECT_EQ(out.values()[0], float(2 * std::pow(double(values[0]), 4)));
}

TEST(Einsum, Selftest) { test::expect_selftest_passes("einsum", test::full() ? 30 : 1); }

}  // namespace
}  // namespace accy
