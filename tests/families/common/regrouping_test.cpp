// What Scan, Reduce and SegmentSum keep of a plain loop, in every candidate.
#include <cmath>
#include <cstring>

#include "families/common/combiner.hpp"
#include "tests/harness/harness.hpp"
#include "tests/harness/resident_blocks.hpp"

namespace accy {
namespace {

using test::Array;

bool on_cuda() { return test::device() != cpu(); }

// Rows of `length`, `rows` of them, that lie one after another or side by side.
struct Grid {
  Index rows = 1;
  Index length = 1;
  bool side_by_side = false;

  Index axis() const { return side_by_side ? 0 : 1; }
  Dims shape() const { return side_by_side ? Dims{length, rows} : Dims{rows, length}; }
  Index at(Index row, Index i) const { return side_by_side ? i * rows + row : row * length + i; }

  template <class T, class Make>
  std::vector<T> filled(const Make& make) const {
    std::vector<T> values(rows * length);
    for (Index row = 0; row < rows; ++row) {
      for (Index i = 0; i < length; ++i) values[at(row, i)] = static_cast<T>(make(i));
    }
    return values;
  }
};

// Long enough for several chunks, or for several windows of the look-back.
Grid long_row() { return {1, on_cuda() ? 70'001 : 140'001}; }
Grid long_columns() { return on_cuda() ? Grid{4, 9'001, true} : Grid{11, 9'001, true}; }

// Calls check(results) for each candidate. A longer back-off is the same kernel.
template <class T, class Op, class Check>
void for_each_kernel(const Op& op, std::vector<Tensor> inputs, const Dims& shape, Check check) {
  const auto out = Array<T>::filled(shape, T(0));
  inputs.push_back(out);
  for (const std::string& kernel : test::fitting_kernels(op, inputs)) {
    if (kernel.ends_with("ns") && kernel.starts_with("lookback") && !test::full()) continue;
    SCOPED_TRACE(formatted("{} on {}", kernel, Layout::of(inputs[0])));
    run(op, inputs, {.kernel = kernel});
    check(out.values());
  }
}

// Probabilities over many magnitudes, with zeros alone and in stretches.
double sparse_probability(Random& random, Index i) {
  if (i / 2500 % 5 == 3 || random.chance(0.5)) return 0;
  return std::ldexp(random.unit(), -static_cast<int>(random.between(0, 24)));
}

template <class T>
void expect_sums_never_fall(Scan op, const Grid& grid, bool segmented) {
  op.axis = grid.axis();
  Random random(7);
  const auto x = grid.filled<T>([&](Index i) { return sparse_probability(random, i); });
  const auto heads = grid.filled<std::uint8_t>(
      [&](Index i) { return segmented && random.chance(i < 1000 ? 0.05 : 2.0 / grid.length); });
  const Array<T> terms(x, grid.shape());
  const Array<std::uint8_t> flags(heads, grid.shape());
  std::vector<Tensor> inputs{terms};
  if (segmented) inputs.push_back(flags);
  const double seed = op.identity.empty() ? 0 : std::stod(std::string(op.identity));
  const double tolerance = sizeof(T) == 2 ? 0x1p-7 : sizeof(T) == 4 ? 1e-5 : 1e-12;

  for_each_kernel<T>(op, inputs, grid.shape(), [&](const std::vector<T>& sums) {
    Index falls = 0, rises_at_zero = 0, inaccurate = 0;
    for (Index row = 0; row < grid.rows; ++row) {
      double exact = 0, last_sum = 0, last_term = 0;
      for (Index done = 0; done < grid.length; ++done) {
        const Index i = op.reverse ? grid.length - 1 - done : done;
        const auto term = static_cast<double>(x[grid.at(row, i)]);
        const auto sum = static_cast<double>(sums[grid.at(row, i)]);
        const double added = op.exclusive ? last_term : term;
        if (done == 0 || heads[grid.at(row, op.reverse ? i + 1 : i)] != 0) {
          exact = op.exclusive ? seed : term;
        } else {
          exact += added;
          falls += sum < last_sum;
          rises_at_zero += added == 0 && sum != last_sum;
        }
        inaccurate += !(std::abs(sum - exact) <= tolerance * exact + (sizeof(T) == 2 ? 1e-7 : 0));
        last_sum = sum;
        last_term = term;
      }
    }
    EXPECT_EQ(falls, 0);
    EXPECT_EQ(rises_at_zero, 0);
    EXPECT_EQ(inaccurate, 0);
  });
}

TEST(Regrouping, RunningSumsNeverFallAndAZeroAddsNothing) {
  for (const Grid& grid : {long_row(), long_columns()}) {
    expect_sums_never_fall<float>({}, grid, false);
  }
  expect_sums_never_fall<float>({.exclusive = true, .reverse = true}, long_row(), true);
  if (!on_cuda()) expect_sums_never_fall<float>({}, {1, 50'257}, false);
}

TEST(Regrouping, RunningSumsNeverFallWithAnyTypeOrOption) {
  if (!test::full()) GTEST_SKIP() << "needs ACCY_TEST_FULL=1";
  for (const Grid& grid : {long_row(), long_columns(), Grid{3, 1000}}) {
    expect_sums_never_fall<double>({.reverse = true}, grid, false);
    expect_sums_never_fall<double>({.combine = "b + a"}, grid, true);
    expect_sums_never_fall<f16>({.exclusive = true}, grid, false);
    expect_sums_never_fall<bf16>({.reverse = true}, grid, true);
    expect_sums_never_fall<float>({.identity = "3", .exclusive = true}, grid, false);
    expect_sums_never_fall<float>({.identity = "3", .exclusive = true}, grid, true);
  }
}

// Equal terms, whose roundings all lean one way; and terms that vanish beside the first.
std::vector<std::vector<float>> hard_terms(const Grid& grid) {
  const double small = 3e-5 / static_cast<double>(grid.length);
  return {grid.filled<float>([](Index) { return 0.1; }),
          grid.filled<float>([&](Index i) { return i == 0 ? 1 : small; })};
}

// Of the first `count` terms of a row.
double exact_sum(const Grid& grid, const std::vector<float>& x, Index count) {
  return x[0] + static_cast<double>(count - 1) * x[grid.at(0, 1)];
}

TEST(Regrouping, EveryPrefixOfALongSumIsAccurate) {
  const Index scale = test::full() && !on_cuda() ? 100 : 1;
  for (Grid grid : {long_row(), long_columns()}) {
    grid.length *= scale;
    for (const std::vector<float>& x : hard_terms(grid)) {
      const Array<float> terms(x, grid.shape());
      for_each_kernel<float>(
          Scan{.axis = grid.axis()}, {terms}, grid.shape(), [&](const auto& sums) {
            double worst = 0;
            for (Index i = 0; i < grid.length; ++i) {
              const double sum = sums[grid.at(grid.rows - 1, i)];
              worst = std::max(worst, std::abs(sum / exact_sum(grid, x, i + 1) - 1));
            }
            EXPECT_LE(worst, 1e-5);
          });
    }
  }
}

TEST(Regrouping, LongTotalsAndSegmentsAreAccurate) {
  const Index length = on_cuda() ? 70'001 : test::full() ? 20'000'001 : 600'001;
  std::vector<Grid> grids{{1, length}, {on_cuda() ? 2 : 3, length, true}};
  if (!on_cuda()) grids.insert(grids.end(), {{33, 16'000}, {130, 9'000, true}});
  for (const Grid& grid : grids) {
    for (const std::vector<float>& x : hard_terms(grid)) {
      const auto is_accurate = [&](const std::vector<float>& sums) {
        const double exact = exact_sum(grid, x, grid.length);
        for (const float sum : sums) ASSERT_NEAR(sum, exact, 1e-5 * exact);
      };
      const Array<float> terms(x, grid.shape());
      for_each_kernel<float>(Reduce{.axes = {grid.axis()}}, {terms}, {grid.rows}, is_accurate);
      const Tensor down = grid.side_by_side ? terms.tensor() : terms.tensor().transpose();
      const Array<Index> offsets({0, grid.length});
      for_each_kernel<float>(SegmentSum{}, {down, offsets}, {1, grid.rows}, is_accurate);
    }
  }
}

TEST(Regrouping, ASumOfManyShortRunsIsAccurate) {
  const Index runs = on_cuda() ? 20'000 : 7'000'000;
  const auto tenths = Array<float>::filled({3}, 0.1F);
  const Tensor x = view(tenths.data(), {runs, 3}, {0, 1}, test::device());
  const double exact = 3.0 * static_cast<double>(runs) * 0.1F;
  for_each_kernel<float>(Reduce{}, {x}, {}, [&](const std::vector<float>& sums) {
    EXPECT_NEAR(sums[0], exact, 1e-5 * exact);
  });
}

TEST(Regrouping, ASumOnTheCpuStaysFiniteWhereNeighboursCancel) {
  if (on_cuda()) GTEST_SKIP() << "for the CPU's candidates";
  for (const Grid& grid : {Grid{1, 70'000}, Grid{33, 1000}, Grid{2, 70'000, true}}) {
    const auto x = grid.filled<float>([](Index i) { return i % 2 == 0 ? 0x1p126 : -0x1p126; });
    const Array<float> terms(x, grid.shape());
    for_each_kernel<float>(Reduce{.axes = {grid.axis()}}, {terms}, {grid.rows},
                           [](const auto& sums) { EXPECT_THAT(sums, testing::Each(0)); });
  }
}

TEST(Regrouping, AScansBitsDependOnNeitherAddressNorSchedule) {
  for (const Grid& grid : {long_row(), long_columns()}) {
    Random random(5);
    const Array<float> x(grid.filled<float>([&](Index) { return random.unit() - 0.3; }),
                         grid.shape());
    const Index size = grid.rows * grid.length;
    const auto storage = Array<float>::filled({size + 16}, 0);
    const auto out_at = [&](Index offset) {
      return view(storage.data() + offset, grid.shape(), test::device());
    };
    const Scan op{.axis = grid.axis()};
    for (const std::string& kernel : test::fitting_kernels(op, {x, out_at(0)})) {
      const auto sums_with = [&](Index offset, int blocks) {
        std::optional<test::ResidentBlocks> resident;
        if (on_cuda()) resident.emplace(blocks);
        run(op, {x, out_at(offset)}, {.kernel = kernel});
        const std::vector<float> all = storage.values();
        return std::vector<float>(all.begin() + offset, all.begin() + offset + size);
      };
      const std::vector<float> in_turn = sums_with(0, 1);
      EXPECT_TRUE(sums_with(4, 40) == in_turn) << kernel;
      if (!on_cuda() || test::full()) {
        EXPECT_TRUE(sums_with(13, 7) == in_turn) << kernel;
      }
    }
  }
}

// Scans and reduces each row, and expects the loop's values, to a relative tolerance.
template <class T, class Loop>
void expect_as_the_loop(std::string_view combine, const Grid& grid, const std::vector<T>& x,
                        Loop loop, double tolerance = 0) {
  std::vector<T> expected = x;
  std::vector<T> totals;
  for (Index row = 0; row < grid.rows; ++row) {
    for (Index i = 1; i < grid.length; ++i) {
      expected[grid.at(row, i)] = loop(expected[grid.at(row, i - 1)], x[grid.at(row, i)]);
    }
    totals.push_back(expected[grid.at(row, grid.length - 1)]);
  }
  const auto is_near = [&](const std::vector<T>& wanted) {
    return [&](const std::vector<T>& got) {
      for (std::size_t i = 0; i < got.size(); ++i) {
        if (got[i] == wanted[i] || (std::isnan(got[i]) && std::isnan(wanted[i]))) continue;
        ASSERT_NEAR(got[i], wanted[i], tolerance * std::abs(wanted[i])) << "at " << i;
      }
    };
  };
  const Array<T> elements(x, grid.shape());
  for_each_kernel<T>(Scan{.axis = grid.axis(), .combine = combine}, {elements}, grid.shape(),
                     is_near(expected));
  for_each_kernel<T>(Reduce{.axes = {grid.axis()}, .combine = combine}, {elements}, {grid.rows},
                     is_near(totals));
}

template <class T>
void expect_products_as_the_loop(std::string_view combine, const Grid& grid) {
  const double huge = sizeof(T) == 4 ? 0x1p100 : 0x1p1000;
  const std::function<double(Index)> rows[] = {
      [](Index i) { return i; }, [](Index i) { return i == 0 ? 0 : -2; },
      // Groups overflow and vanish, and the running product does neither.
      [&](Index i) { return i % 4 == 0 || i % 4 == 3 ? 1 / huge
                            : i == 77                ? -1.5 * huge
                                                     : huge; },
      [&](Index i) { return i == 0                   ? huge
                            : i == 4002 || i == 4003 ? 1 / huge
                                                     : 1; },
      // Here the NaN is the loop's too.
      [](Index i) { return i == 5      ? 0
                           : i == 4500 ? INFINITY
                                       : 1; }};
  for (const auto& factor : rows) {
    expect_as_the_loop(combine, grid, grid.filled<T>(factor), std::multiplies<T>());
  }
}

TEST(Regrouping, AProductIsNotNanWhereTheLoopsIsNot) {
  expect_products_as_the_loop<float>("prod", {1, 20'002});
  if (!on_cuda() || test::full()) expect_products_as_the_loop<float>("prod", {4, 20'002, true});
  if (!test::full()) return;
  expect_products_as_the_loop<float>("prod", {3, 100});
  expect_products_as_the_loop<double>("a * b", {2, 20'002});
  expect_products_as_the_loop<double>("a * b", {4, 20'002, true});
}

TEST(Regrouping, AProductKeepsItsDigitsWhereAGroupIsSubnormal) {
  for (const Grid& grid : {Grid{1, 20'002}, Grid{4, 20'002, true}}) {
    const auto x = grid.filled<float>([](Index i) {
      return i == 0 ? 1e37 : i == 17'002 || i == 17'003 ? 1.1e-22 : 1;
    });
    expect_as_the_loop("prod", grid, x, std::multiplies<>(), 1e-6);
    if (on_cuda() && !test::full()) break;
  }
}

TEST(Regrouping, AProductRecoversFromASubnormalAsTheLoopDoes) {
  const Grid grid{1, 20'002};
  const auto x = grid.filled<float>([](Index i) {
    return i == 0 ? 0x1p-130 : i == 9 || i == 10 ? 0x1p120 : i == 4002 || i == 4003 ? 0x1p-100 : 1;
  });
  expect_as_the_loop("prod", grid, x, std::multiplies<>());
}

TEST(Regrouping, AnExclusiveProductStartsFromItsIdentity) {
  if (!test::full()) GTEST_SKIP() << "needs ACCY_TEST_FULL=1";
  const auto twos = Array<float>::filled({20'000}, 2);
  for_each_kernel<float>(Scan{.combine = "prod", .identity = "0", .exclusive = true}, {twos},
                         {20'000}, [](const auto& got) { EXPECT_THAT(got, testing::Each(0)); });
}

TEST(Regrouping, ACombineThatIsNotAssociativeIsAppliedInOrder) {
  for (const Grid& grid : {Grid{1, 40}, Grid{1, 20'000}, Grid{9, 3000, true}}) {
    const auto x = grid.filled<float>([](Index i) { return 1 + i % 3; });
    expect_as_the_loop("0.9*a + b", grid, x, [](float a, float b) { return 0.9F * a + b; }, 1e-6);
  }
  const auto ones = Array<float>::filled({40}, 1);
  const auto total = Array<float>::filled({}, 0);
  const Plan plan = prepare(Reduce{.combine = "a + b*b"}, {ones, total});
  plan.run({ones, total});
  EXPECT_EQ(total.values()[0], 40);
  EXPECT_THAT(plan.explain(), testing::HasSubstr("not associative, so it is applied in order"));

  const Array<int> digits({1, 2, 3, 4});
  run(Scan{.combine = "10*a + b", .identity = "7", .exclusive = true}, {digits, digits});
  EXPECT_THAT(digits.values(), testing::ElementsAre(7, 71, 712, 7123));
}

TEST(Regrouping, SeededTriplesTellWhatIsAssociative) {
  struct Case {
    std::string_view combine;
    DType dtype;
    bool associative;
  };
  using enum DType;
  const Case cases[] = {{"a + b + a*b", f32, true},
                        {"(1 + a) * (1 + b) - 1", f32, true},
                        {"sqrt(a*a + b*b)", f32, true},
                        {"log(exp(a) + exp(b))", f32, true},
                        {"max(a, b) + log(1 + exp(-abs(a - b)))", f64, true},
                        {"a*b / (a + b)", f32, true},
                        {"a > b ? a : b", f16, true},
                        {"b != b ? a : b", f32, true},
                        {"b == -999 ? a : b", i32, true},
                        {"a & 1 ? a - b : a + b", i8, true},
                        {"a ^ b", u64, true},
                        {"a != b", boolean, true},
                        {"a + b + a*b", f64, true},
                        {"sqrt(a*a + b*b)", f64, true},
                        {"log(exp(a) + exp(b))", f64, true},
                        {"a*b*1", i32, true},
                        {"a*b*1", f32, false},
                        {"abs(a*b)", f64, false},
                        {"0.9999999999*a + b", f64, false},
                        {"a + 1e-12*b", f32, false},
                        {"a + 1e-30*b*b", f64, false},
                        {"(a + b) % 7", u8, false},
                        {"a + b*b", f32, false},
                        {"0.999999*a + b", f32, false},
                        {"(a + b) / 2", f64, false},
                        {"a - b", u8, false},
                        {"a + abs(b)", f32, false},
                        {"max(a + b, 0)", f32, false},
                        {"min(a + b, 1e9)", f32, false},
                        {"b == 0 ? 0 : a + b", i32, false},
                        {"b == 1234 ? 0 : a + b", i64, false},
                        {"b != b ? a : a + b", f32, false},
                        {"31*a + b", u32, false},
                        {"a + (b > 100)", i64, false},
                        {"a < b", boolean, false}};
  for (const Case& c : cases) {
    EXPECT_EQ(is_associative(c.combine, c.dtype, c.dtype), c.associative) << c.combine;
  }
}

TEST(Regrouping, AssociativityIsRememberedForEachPairOfTypes) {
  using enum DType;
  for (int round = 0; round < 2; ++round) {
    EXPECT_TRUE(is_associative("a + abs(b)", u8, f32));
    EXPECT_FALSE(is_associative("a + abs(b)", i8, f32));
    // Only a sum that wraps around is ever less than its first term.
    EXPECT_TRUE(is_associative("max(a + b, a)", u8, f32));
    EXPECT_FALSE(is_associative("max(a + b, a)", u8, u8));
  }
}

}  // namespace
}  // namespace accy
