#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "jit/backend.hpp"
#include "runtime/plan/analysis.hpp"
#include "runtime/plan/lower.hpp"
#include "tests/harness/harness.hpp"

namespace accy {
namespace {

using test::Array;
using testing::ElementsAre;
using testing::StartsWith;
using Indices = std::vector<std::int32_t>;
using KeyAt = std::function<float(Index position, Random& random)>;

bool on_cuda() { return test::device().kind() == Device::Kind::cuda; }

Indices top_indices(const TopK& op, const std::vector<float>& x) {
  const auto values = Array<float>::filled({op.k}, 0);
  const auto indices = Array<std::int32_t>::filled({op.k}, -1);
  run(op, {Array(x), values, indices});
  return indices.values();
}

// Each fitting candidate whose name starts with `prefix`, against std::stable_sort, bit for bit.
// All are f32 with i32 indices, since other types cost compiles.
void expect_selects(const TopK& op, Index rows, Index length, const KeyAt& key_at,
                    std::string_view prefix = "") {
  Random random(length);
  std::vector<float> keys;
  Indices expected;
  std::vector<std::uint32_t> expected_bits;
  for (Index row = 0; row < rows; ++row) {
    for (Index i = 0; i < length; ++i) keys.push_back(key_at(i, random));
    const float* const x = &keys[row * length];
    Indices order(length);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, [&](int a, int b) {
      if (!op.smallest) std::swap(a, b);
      return std::isnan(x[b]) ? !std::isnan(x[a]) : x[a] < x[b];
    });
    for (Index i = 0; i < op.k; ++i) {
      expected.push_back(order[i]);
      expected_bits.push_back(std::bit_cast<std::uint32_t>(x[order[i]]));
    }
  }

  const Array x(keys, {rows, length});
  const auto blank = Array<std::int32_t>::filled({rows, op.k}, -1);
  const auto bits = Array<std::uint32_t>::filled({rows, op.k}, 0);
  const Tensor values = view(bits.data(), DType::f32, {rows, op.k}, test::device());
  const auto indices = Array<std::int32_t>::filled({rows, op.k}, -1);
  int ran = 0;
  for (const std::string& kernel : test::fitting_kernels(op, {x, values, indices})) {
    if (!kernel.starts_with(prefix)) continue;
    SCOPED_TRACE(
        formatted("{}: {} of {}x{}, smallest {}", kernel, op.k, rows, length, op.smallest));
    copy(blank, indices);
    run(op, {x, values, indices}, {.kernel = kernel});
    EXPECT_EQ(indices.values(), expected);
    EXPECT_EQ(bits.values(), expected_bits);
    ++ran;
  }
  EXPECT_GT(ran, 0) << prefix;
}

float any_float(Index /*position*/, Random& random) {
  return std::bit_cast<float>(static_cast<std::uint32_t>(random.bits()));
}

TEST(TopK, PassesSelftest) { test::expect_selftest_passes("topk", test::full() ? 12 : 1); }

TEST(TopK, IsTheStartOfTheStableSort) {
  EXPECT_THAT(top_indices({.k = 3}, {5, 7, 5, 7}), ElementsAre(1, 3, 0));
  EXPECT_THAT(top_indices({.k = 3, .smallest = true}, {5, 7, 5, 7}), ElementsAre(0, 2, 1));
  EXPECT_THAT(top_indices({.k = 2}, {1, -NAN, INFINITY, NAN}), ElementsAre(1, 3));
  EXPECT_THAT(top_indices({.k = 2, .smallest = true}, {1, -NAN, 0}), ElementsAre(2, 0));
  for (const bool smallest : {false, true}) {
    EXPECT_THAT(top_indices({.k = 3, .smallest = smallest}, {0.0F, -0.0F, 0.0F}),
                ElementsAre(0, 1, 2));
  }
  EXPECT_THAT(top_indices({.k = 0}, {1, 2}), ElementsAre());
  EXPECT_THAT(top_indices({.k = 0}, {}), ElementsAre());
}

TEST(TopK, TakesAnyAxisAndMayOverwriteItsInput) {
  const Array<float> x({1, 9, 8, 2, 3, 9}, {3, 2});
  const auto indices = Array<std::int32_t>::filled({2, 2}, -1);
  run(TopK{.k = 2, .axis = 0}, {x, view(x.data(), {2, 2}, test::device()), indices});
  EXPECT_THAT(x.values(), ElementsAre(8, 9, 3, 9, 3, 9));
  EXPECT_THAT(indices.values(), ElementsAre(1, 0, 2, 2));
}

TEST(TopK, TakesMoreRowsThanOneAxisOfAGrid) {
  const auto key_at = [](Index, Random& random) {
    return static_cast<float>(random.between(0, 9));
  };
  expect_selects({.k = 1}, 65'537, 2, key_at, on_cuda() ? "team_4" : "");
}

TEST(TopK, RefusesBadCalls) {
  const auto x = Array<float>::filled({2, 4}, 1);
  const auto values = Array<float>::filled({2, 3}, 7);
  const auto indices = Array<std::int32_t>::filled({2, 3}, 7);
  const auto expect_refused = [](const TopK& op, const std::vector<Tensor>& tensors,
                                 const std::vector<std::string>& words) {
    test::expect_refusal([&] { run(op, tensors); }, words);
  };
  expect_refused({.k = 5}, {x, values, indices}, {"topk", "k is 5", "0 to 4"});
  expect_refused({.k = -1}, {x, values, indices}, {"k is -1"});
  expect_refused({.k = 2}, {x, values, indices}, {"values", "[2, 2]", "[2, 3]"});
  expect_refused({.k = 3, .axis = 2}, {x, values, indices}, {"axis"});
  expect_refused({.k = 3}, {x, values}, {"3 tensors"});
  expect_refused({.k = 3}, {x, indices, values}, {"i32 or i64"});
  const Tensor vast = view(x.data(), {2, Index{1} << 32}, {0, 0}, test::device());
  expect_refused({.k = 3}, {vast, values, indices}, {"use i64"});
  EXPECT_THAT(values.values(), testing::Each(7));
}

TEST(TopK, IsRightOnBothSidesOfEverySwitch) {
  const std::pair<Index, Index> sizes[] = {{16, 3},     {16, 15},     {64, 6},     {256, 33},
                                           {1024, 1},   {1024, 128},  {4096, 256}, {4096, 1024},
                                           {4160, 128}, {4096, 4095}, {16384, 10}};
  for (const auto& [length, k] : sizes) {
    for (const Index more : {0, 1}) {
      expect_selects({.k = k + more, .smallest = (k + more) % 2 == 0}, length <= 256 ? 35 : 1,
                     length + more, any_float);
    }
  }
}

TEST(TopK, SelectsFromAnyDistribution) {
  const Index length = on_cuda() ? 8'200 : 70'001;
  const std::pair<const char*, KeyAt> distributions[] = {
      {"equal", [](Index, Random&) { return -INFINITY; }},
      {"rising", [](Index i, Random&) { return std::floor(static_cast<float>(i) / 3) - 100; }},
      {"sawtooth", [](Index i, Random&) { return static_cast<float>(i % 256); }},
      {"zeros", [](Index, Random& random) { return random.pick({0.0F, -0.0F}); }},
      {"mostly NaN",
       [](Index i, Random& random) { return i % 999 ? random.pick({NAN, -NAN}) : 1; }},
      {"negative", [](Index, Random& random) { return static_cast<float>(-random.unit()); }}};
  for (const auto& [name, key_at] : distributions) {
    SCOPED_TRACE(name);
    for (const bool smallest : {false, true}) {
      expect_selects({.k = 20, .smallest = smallest}, 1, length, key_at, on_cuda() ? "filter" : "");
      expect_selects({.k = 300, .smallest = smallest}, 1, length, key_at, on_cuda() ? "radix" : "");
    }
  }
}

TEST(TopK, SharesLongRows) {
  expect_selects({.k = 100}, 3, on_cuda() ? 41'000 : 150'000, any_float,
                 on_cuda() ? "filter_64" : "groups");
}

TEST(TopK, TakesEveryTypeInAnyLayout) {
  if (!test::full()) GTEST_SKIP() << "needs ACCY_TEST_FULL";
  for (const DType dtype : kRealTypes) {
    for (const Index length : {13, 17'000}) {
      const Layout x{dtype, {2, length}, {-length - 3, 1}};
      test::expect_every_kernel_right(
          {TopK{.k = 9}, {x, {dtype, {2, 9}, {1, 3}}, {DType::i64, {2, 9}, {9, -1}}}});
    }
  }
}

template <class Look>
auto analysed(std::string_view profile, Index rows, Index length, Index k, Look look) {
  const DeviceInfo device = describe_architecture(profile);
  const OwnedOp op = TopK{.k = k};
  const std::vector<Layout> layouts{Layout::row_major(DType::f32, {rows, length}),
                                    Layout::row_major(DType::f32, {rows, k}),
                                    Layout::row_major(DType::i64, {rows, k})};
  const Signature signature =
      Signature::of_layouts(find_family(builtin_families(), "topk"), op.view(), layouts, device);
  return look(Analysis(signature, device));
}

// Users' tables hold it. To change it, raise the family's version.
TEST(TopKCatalog, TuningKeyIsFrozen) {
  const ProblemKey key =
      analysed("sm_90", 6, 50, 4, [](const Analysis& analysis) { return analysis.problem_key(); });
  EXPECT_EQ(formatted("{}; {}; {}", key.operation, key.dtype, Dims(key.extents)),
            "indices=8 axis=contiguous; f32; [6, 50, 4]");
}

TEST(TopKCatalog, ModelsSelectRatherThanSort) {
  const auto choice = [](const Analysis& analysis) { return analysis.ranked().front()->name; };
  const auto scratch = [](const Analysis& analysis) {
    return lower(analysis, *analysis.ranked().front()).scratch_bytes;
  };
  for (const char* profile : {"x86-64-v2", "x86-64-v4", "aarch64", "sm_75", "sm_86", "sm_90"}) {
    SCOPED_TRACE(profile);
    const bool cuda = describe_architecture(profile).is_cuda();
    const char* const streaming = cuda ? "filter" : "groups_64";
    EXPECT_THAT(analysed(profile, 64, 50257, 50, choice), StartsWith(streaming));
    EXPECT_THAT(analysed(profile, 1, 1 << 24, 10, choice), StartsWith(streaming));
    EXPECT_THAT(analysed(profile, 1, Index{1} << 33, 10, choice), StartsWith(streaming));
    EXPECT_THAT(analysed(profile, 1, 1 << 24, 100'000, choice),
                StartsWith(cuda ? "radix" : "groups"));
    EXPECT_THAT(analysed(profile, 1 << 16, 256, 8, choice),
                testing::MatchesRegex(cuda ? "team.*" : "groups.*|columns|lanes"));
    EXPECT_LT(analysed(profile, 1, 1 << 24, 10, scratch), 1 << 20);
  }
}

}  // namespace
}  // namespace accy
