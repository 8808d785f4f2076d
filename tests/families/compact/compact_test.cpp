#include <cmath>

#include "tests/harness/harness.hpp"

namespace accy {
namespace {

using test::Array;
using testing::Each;
using testing::ElementsAre;

using Count = Array<std::int64_t>;

TEST(Compact, FiltersWithAMaskFromMap) {
  const Array<float> x({3, -1, 0, 4, -2, 5});
  const Buffer mask = empty(DType::boolean, {6}, test::device());
  const auto out = Array<float>::filled({6}, 7);
  const auto count = Count::filled({}, -1);
  run(Map{"e0 > 0"}, {x, mask});
  run(Compact{}, {x, mask, out, count});
  EXPECT_THAT(out.values(), ElementsAre(3, 4, 5, 7, 7, 7));
  EXPECT_THAT(count.values(), Each(3));

  run(Compact{}, {x, mask, x, count});
  EXPECT_THAT(x.values(), ElementsAre(3, 4, 5, 4, -2, 5));
}

TEST(Compact, KeepsWholeRowsWhereAnyMaskIsNotZero) {
  const Array<float> x({1, 2, 3, 4, 5, 6}, {3, 2});
  const auto out = Array<float>::filled({3, 2}, 7);
  const auto count = Array<std::int32_t>::filled({2}, -1);
  run(Compact{}, {x, Array<float>({-0.0F, NAN, 0.25F}), out, count.tensor().slice(0, 0, 1)});
  EXPECT_THAT(out.values(), ElementsAre(3, 4, 5, 6, 7, 7));
  EXPECT_THAT(count.values(), ElementsAre(2, -1));
}

TEST(Compact, CountsRowsThatAreEmptyOrMissing) {
  const Array<std::uint8_t> mask({2, 0, 1});
  const auto count = Count::filled({}, -1);
  const Tensor hollow = view(nullptr, DType::f32, {3, 0}, test::device());
  run(Compact{}, {hollow, mask, hollow, count});
  EXPECT_THAT(count.values(), Each(2));
  const Tensor none = view(nullptr, DType::f32, {0}, test::device());
  run(Compact{}, {none, mask.tensor().slice(0, 0, 0), none, count});
  EXPECT_THAT(count.values(), Each(0));
}

TEST(Compact, IsRightOnBothSidesOfEachTileAndChunk) {
  // The longest has over 32 tiles to look back on, or on the CPU several tasks.
  for (const Index rows : {31, 32, 1024, 1025, 4097, test::device() == cpu() ? 200'001 : 36'000}) {
    for (const Index columns : {1, 4}) {
      if (columns > 1 && rows == 36'000) continue;
      const Layout x = Layout::row_major(DType::f32, {rows, columns});
      test::expect_every_kernel_right(
          {Compact{},
           {x, Layout::row_major(DType::boolean, {rows}), x, Layout::row_major(DType::i64, {})}},
          rows);
    }
  }
}

TEST(Compact, RefusesBadCalls) {
  const auto x = Array<float>::filled({3}, 1);
  const auto other = Array<float>::filled({2}, 1);
  const auto out = Array<float>::filled({3}, 7);
  const auto count = Count::filled({}, -1);
  test::expect_refusal([&] { run(Compact{}, {x, other, out, count}); }, {"compact", "mask", "[2]"});
  test::expect_refusal([&] { run(Compact{}, {x, x, other, count}); }, {"out must have x's shape"});
  test::expect_refusal([&] { run(Compact{}, {x, x, out, other}); }, {"count", "i32 or i64"});
  EXPECT_THAT(out.values(), Each(7));
  EXPECT_THAT(count.values(), Each(-1));
}

TEST(Compact, PassesSelftest) { test::expect_selftest_passes("compact", test::full() ? 40 : 1); }

}  // namespace
}  // namespace accy
