#include <algorithm>
#include <cmath>
#include <limits>

#include "tests/harness/harness.hpp"

namespace accy {
namespace {

using test::Array;

template <class Key, class Query, class Less>
void expect_bounds(const std::vector<Key>& keys, const std::vector<Query>& queries, Less less) {
  const Array sorted(keys);
  const Array x(queries);
  for (const bool right : {false, true}) {
    std::vector<Index> expected;
    expected.reserve(queries.size());
    for (const Query query : queries) {
      expected.push_back(std::ranges::count_if(
          keys, [&](Key key) { return right ? !less(query, key) : less(key, query); }));
    }
    const auto out = Array<Index>::filled({queries.size()}, -1);
    for (const std::string& kernel : test::fitting_kernels(SearchSorted{right}, {sorted, x, out})) {
      run(SearchSorted{right}, {sorted, x, out}, {.kernel = kernel});
      EXPECT_EQ(out.values(), expected) << kernel << " in " << keys.size() << ", right " << right;
    }
  }
}

TEST(SearchSorted, FollowsSortsOrderOfFloats) {
  const std::vector<double> keys{-HUGE_VAL, -1, 0.0, -0.0, 0.0, 5e-324, HUGE_VAL, NAN, -NAN};
  expect_bounds(keys, keys, [](double a, double b) { return !std::isnan(a) && !(a >= b); });
}

TEST(SearchSorted, ComparesIntegersExactlyAroundEachLevelOfTheTree) {
  using Limits = std::numeric_limits<Index>;
  constexpr std::uint64_t kFirst = Limits::max() - 300;
  std::vector<Index> queries{Limits::min(), -1, 0};
  for (Index i = 0; i <= 301; ++i) queries.push_back(Limits::max() - i);
  for (const std::size_t length : {1, 7, 8, 9, 64, 65, 512, 513, 700}) {
    std::vector<std::uint64_t> keys(length);
    for (std::size_t i = 0; i < length; ++i) keys[i] = kFirst + i / 2;
    expect_bounds(keys, queries, [](auto a, auto b) { return std::cmp_less(a, b); });
  }
}

TEST(SearchSorted, RefusesBadCalls) {
  const auto rows = Array<float>::filled({2, 3}, 1);
  const auto x = Array<float>::filled({3, 1}, 1);
  const auto out = Array<int>::filled({2, 3}, 7);
  test::expect_refusal([&] { run(SearchSorted{}, {rows, x, out}); },
                       {"search-sorted", "broadcast"});
  test::expect_refusal([&] { run(SearchSorted{}, {x, x, out}); }, {"shape [3, 1]"});
  test::expect_refusal([&] { run(SearchSorted{}, {rows, rows, rows}); }, {"i32 or i64"});
}

TEST(SearchSorted, PassesSelftest) {
  test::expect_selftest_passes("search-sorted", test::full() ? 40 : 1);
}

}  // namespace
}  // namespace accy
