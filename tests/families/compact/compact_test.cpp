#include <cmath>

#include "tests/harness/harness.hpp"
#include "tests/harness/resident_blocks.hpp"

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

// With every tile under way at once, as on a GPU, the nearest prefix can be several windows back.
TEST(Compact, LooksBackOverSeveralWindows) {
  if (test::device() == cpu()) GTEST_SKIP() << "for CUDA's candidates";
  constexpr int kTiles = 100;
  Random random(3);
  std::vector<float> x(Index{kTiles} * 1024);
  std::vector<std::uint8_t> mask(x.size());
  std::vector<float> expected;
  for (std::size_t i = 0; i < x.size(); ++i) {
    x[i] = static_cast<float>(i);
    mask[i] = random.chance(0.5) ? 1 : 0;
    if (mask[i] != 0) expected.push_back(x[i]);
  }
  const auto out = Array<float>::filled({x.size()}, -1);
  const auto count = Count::filled({}, -1);
  const test::ResidentBlocks resident(kTiles);
  run(Compact{}, {Array(x), Array(mask), out, count}, {.kernel = "lookback_256x4"});
  EXPECT_THAT(count.values(), Each(std::ssize(expected)));
  expected.resize(x.size(), -1);
  EXPECT_EQ(out.values(), expected);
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

TEST(RunLengthEncode, JoinsWhatSortFindsEqual) {
  const Array<float> x({-0.0F, 0, 2, NAN, -NAN, 2});
  const auto values = Array<float>::filled({6}, 7);
  const auto offsets = Count::filled({7}, -1);
  const auto count = Count::filled({}, -1);
  run(RunLengthEncode{}, {x, values, offsets, count});
  EXPECT_THAT(values.values(), ElementsAre(0, 2, testing::IsNan(), 2, 7, 7));
  EXPECT_THAT(offsets.values(), ElementsAre(0, 2, 3, 5, 6, -1, -1));
  EXPECT_THAT(count.values(), Each(4));
  test::expect_refusal([&] { run(RunLengthEncode{}, {x, values, count, count}); },
                       {"run-length-encode", "one more element"});
}

TEST(RunLengthEncode, IsRightOnBothSidesOfEachWordAndTile) {
  for (const Index length : {0, 1, 128, 129, 4097, test::device() == cpu() ? 200'001 : 9000}) {
    const Layout x = Layout::row_major(DType::f32, {length});
    test::expect_every_kernel_right(
        {RunLengthEncode{},
         {x, x, Layout::row_major(DType::i64, {length + 1}), Layout::row_major(DType::i64, {})}},
        length);
  }
}

TEST(RunLengthEncode, PassesSelftest) {
  test::expect_selftest_passes("run-length-encode", test::full() ? 40 : 1);
}

}  // namespace
}  // namespace accy
