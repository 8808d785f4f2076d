#include "tests/harness/harness.hpp"

namespace accy {
namespace {

using test::Array;
using testing::Each;
using testing::ElementsAre;

using Offsets = Array<std::int32_t>;

TEST(SegmentSum, SumsRowsBetweenOffsets) {
  const Array<float> x({1, 2, 4, 8, 16, 32, 64, 128});
  const auto out = Array<float>::filled({4}, 7);
  run(SegmentSum{}, {x, Offsets({1, 3, 3, 4, 7}), out});
  EXPECT_THAT(out.values(), ElementsAre(6, 0, 8, 112));
  run(SegmentSum{}, {x.tensor().reshape({4, 2}), Offsets({0, 3, 4}), out.tensor().reshape({2, 2})});
  EXPECT_THAT(out.values(), ElementsAre(21, 42, 64, 128));
  run(SegmentSum{}, {x.tensor().slice(0, 0, 0), Offsets({0, 0, 0, 0, 0}), out});
  EXPECT_THAT(out.values(), Each(0));
}

TEST(SegmentSum, BadOffsetsAreErrors) {
  struct Case {
    std::vector<std::int32_t> offsets;
    std::string message;
    std::vector<float> on_cuda;
  };
  const auto x = Array<float>::filled({10}, 1);
  for (const Case& bad :
       {Case{{-1, 2, 5, 10}, "-1 at position 0, but x has 10 rows", {0, 3, 5}},
        Case{{0, 2, 5, 11}, "11 at position 3, but x has 10 rows", {2, 3, 0}},
        Case{{11, 11, 11, 11}, "11 at position 0, but x has 10 rows", {0, 0, 0}},
        Case{{0, 6, 5, 10}, "5 at position 2, which is less than the 6", {6, 0, 5}}}) {
    const Offsets offsets(bad.offsets);
    const auto out = Array<float>::filled({3}, 7);
    for (const std::string& kernel : test::fitting_kernels(SegmentSum{}, {x, offsets, out})) {
      const auto call = [&] { run(SegmentSum{}, {x, offsets, out}, {.kernel = kernel}); };
      if (test::device() == cpu()) {
        test::expect_refusal(call, {"segment-sum", bad.message});
        EXPECT_THAT(out.values(), Each(7)) << kernel;
      } else {
        call();
        test::expect_refusal([&] { out.values(); }, {"segment-sum", "offsets holds", "10 rows"});
        EXPECT_EQ(out.values(), bad.on_cuda) << kernel;
      }
    }
  }
}

TEST(SegmentSum, IsRightForShortAndLongSegments) {
  const auto expect_right = [](Index rows, Index segments, Index columns) {
    test::expect_every_kernel_right({SegmentSum{},
                                     {Layout::row_major(DType::f32, {rows, columns}),
                                      Layout::row_major(DType::i32, {segments + 1}),
                                      Layout::row_major(DType::f32, {segments, columns})}});
  };
  expect_right(60, 40, 1);
  expect_right(9000, 2, 1);
  expect_right(90, 5, 68);
  if (test::device() != cpu()) return;
  // Threads share out the segments, or else the strips of a row.
  expect_right(300'000, 5000, 1);
  expect_right(70, 1, 4100);
}

TEST(SegmentSum, RefusesBadCalls) {
  const auto x = Array<float>::filled({4}, 1);
  const auto out = Array<float>::filled({3}, 7);
  const Offsets two({0, 4});
  test::expect_refusal([&] { run(SegmentSum{}, {x, two, out}); }, {"segment-sum", "[1]", "[3]"});
  test::expect_refusal([&] { run(SegmentSum{}, {x, x, out}); }, {"i32 or i64", "f32"});
  test::expect_refusal([&] { run(SegmentSum{}, {x, two.tensor().slice(0, 0, 0), out}); },
                       {"one more"});
  EXPECT_THAT(out.values(), Each(7));
}

TEST(SegmentSum, PassesSelftest) {
  test::expect_selftest_passes("segment-sum", test::full() ? 40 : 1);
}

TEST(SegmentReduce, OnlyAnEmptySegmentGivesTheIdentity) {
  const Array<float> x({-3, -1, -2, -5});
  const Offsets offsets({0, 3, 3, 4});
  const auto out = Array<float>::filled({3}, 7);
  const SegmentReduce op{.combine = "max", .identity = "9"};
  for (const std::string& kernel : test::fitting_kernels(op, {x, offsets, out})) {
    run(op, {x, offsets, out}, {.kernel = kernel});
    EXPECT_THAT(out.values(), testing::ElementsAre(-1, 9, -5)) << kernel;
  }
}

TEST(SegmentReduce, AnExpressionGoesInOrderAndNeedsAnIdentityOnlyIfEmpty) {
  const Array<float> x({1, 2, 3, 4, 5, 6});
  const auto out = Array<float>::filled({2}, 7);
  const SegmentReduce digits{.combine = "a * 10 + b"};
  run(digits, {x, Offsets({0, 5, 6}), out});
  EXPECT_THAT(out.values(), testing::ElementsAre(12345, 6));
  test::expect_refusal(
      [&] {
        run(digits, {x, Offsets({0, 6, 6}), out});
        synchronize(test::device());
      },
      {"segment 1 is empty", "no identity"});
}

TEST(SegmentReduce, PassesSelftest) {
  test::expect_selftest_passes("segment-reduce", test::full() ? 40 : 1);
}

}  // namespace
}  // namespace accy
