#include <cmath>

#include "accy/ops/copy.hpp"
#include "jit/backend.hpp"
#include "runtime/plan/analysis.hpp"
#include "tests/harness/harness.hpp"

namespace accy {
namespace {

using test::Array;
using testing::ElementsAre;

void expect_copy_right(const Layout& x, const Layout& out) {
  SCOPED_TRACE(formatted("{} to {}", x, out));
  test::expect_every_kernel_right({Copy{}, {x, out}});
}

TEST(Copy, BroadcastsTransposesAndReverses) {
  const Array<float> x({1, 2, 3, 4, 5, 6}, {2, 3});
  const auto out = Array<float>::filled({3, 2}, 0);
  run(Copy{}, {x.tensor().transpose(), out});
  EXPECT_THAT(out.values(), ElementsAre(1, 4, 2, 5, 3, 6));
  run(Copy{}, {x.tensor().slice(0, 1, 2).slice(1, 0, 2), out});
  EXPECT_THAT(out.values(), ElementsAre(4, 5, 4, 5, 4, 5));
  run(Copy{}, {x.tensor().reshape({6}), out.tensor().reshape({6}).slice(0, 5, -1, -1)});
  EXPECT_THAT(out.values(), ElementsAre(6, 5, 4, 3, 2, 1));
  run(Copy{}, {view(x.data() + 2, {}, test::device()), out});
  EXPECT_THAT(out.values(), testing::Each(3));
}

TEST(Copy, CastsUnderTheContract) {
  const Array<float> x({-1.9F, 2.9F, 300, -300, NAN, INFINITY});
  const auto out = Array<std::int8_t>::filled({6}, 9);
  run(Copy{}, {x, out});
  EXPECT_THAT(out.values(), ElementsAre(-1, 2, 127, -128, 0, 127));
}

TEST(Copy, KeepsTheBitsOfOneType) {
  // A signalling NaN, a negative one with a payload, -0 and a subnormal.
  const std::vector<std::uint32_t> bits{0x7f800001, 0xffc12345, 0x80000000, 1};
  const Array<std::uint32_t> x(bits);
  const auto out = Array<std::uint32_t>::filled({4}, 0);
  const auto as_f32 = [](void* data) { return view(data, DType::f32, {4}, test::device()); };
  run(Copy{}, {as_f32(x.data()), as_f32(out.data())});
  EXPECT_EQ(out.values(), bits);

  const std::uint64_t loaded = stats().compiled + stats().cache_hits;
  run(Copy{}, {x, out});
  EXPECT_EQ(stats().compiled + stats().cache_hits, loaded) << "types of one size share a kernel";
}

TEST(Copy, ReadsAnOverlappingInputFirst) {
  const Array<float> x({1, 2, 3, 4}, {2, 2});
  run(Copy{}, {x, x});
  run(Copy{}, {x.tensor().transpose(), x});
  EXPECT_THAT(x.values(), ElementsAre(1, 3, 2, 4));
  const Tensor flat = x.tensor().reshape({4});
  run(Copy{}, {flat.slice(0, 0, 3), flat.slice(0, 1, 4)});
  EXPECT_THAT(x.values(), ElementsAre(1, 1, 3, 2));
}

TEST(Copy, TakesRank64AndEmptyTensors) {
  Dims shape(std::vector<Index>(64, 1));
  for (int axis = 0; axis < 64; axis += 9) shape[axis] = 2;
  const Tensor reversed_axes = view(nullptr, DType::f32, shape).transpose();
  expect_copy_right(Layout::of(reversed_axes), Layout::row_major(DType::f32, shape));

  const auto untouched = Array<float>::filled({3}, 7);
  run(Copy{}, {untouched, view(untouched.data(), {0, 3}, test::device())});
  EXPECT_THAT(untouched.values(), testing::Each(7));
}

TEST(Copy, IsRightOnBothSidesOfEachVectorAndBlock) {
  for (const Index n : {1, 3, 4, 5, 15, 16, 17, 1023, 1024, 1025, 4095, 4096, 4097, 200'001}) {
    expect_copy_right(Layout::row_major(DType::f32, {n}), Layout::row_major(DType::f32, {n}));
  }
  // A vector of results is longer than a cache line here.
  for (const Index n : {16, 48, 63}) {
    expect_copy_right(Layout::row_major(DType::u8, {n}), Layout::row_major(DType::f32, {n}));
  }
  for (const Index n : {7, 8, 33, 63}) {
    const Layout padded{DType::f16, {3, 70, n}, {4544, 64, 1}};
    expect_copy_right({DType::f32, {3, 70, n}, {5200, 72, 1}}, padded);
    expect_copy_right(Layout::row_major(DType::f32, {70, 1}), padded);
  }
}

TEST(Copy, AlignsRowsThatStartAtEveryOffset) {
  for (const DType dtype : {DType::u8, DType::f16, DType::f32}) {
    const Index pack = 16 / bytes_of(dtype);
    for (const Index n : {pack + 1, 3 * pack - 1, 3 * pack + 1, 4 * pack + 1, 70 * pack - 1}) {
      expect_copy_right(Layout::row_major(dtype, {17, n}), {dtype, {17, n}, {80 * pack, 1}});
    }
  }
}

TEST(Copy, TransposesOnBothSidesOfEachTile) {
  for (const Index rows : {2, 8, 31, 32, 33, 64, 65, 200}) {
    for (const Index columns : {7, 32, 63, 64, 129}) {
      expect_copy_right({DType::f32, {2, rows, columns}, {rows * columns, 1, rows}},
                        Layout::row_major(DType::f32, {2, rows, columns}));
    }
  }
}

TEST(Copy, TransposesSmallAndLargeElementsOverSeveralWideTiles) {
  for (const DType dtype : {DType::u8, DType::c128}) {
    expect_copy_right({dtype, {101, 1100}, {1, 101}}, Layout::row_major(dtype, {101, 1100}));
  }
}

TEST(Copy, MovesNarrowMatricesOfEveryLength) {
  if (test::device() != cpu()) GTEST_SKIP() << "for a kernel of the CPU";
  constexpr Index kRows = 131;
  // Each length and size has its own shuffles, so unless the test is full it takes a few.
  int turn = 0;
  for (const DType dtype : {DType::u8, DType::u16, DType::u32, DType::u64}) {
    for (Index length = 2; length <= 16; ++length) {
      if (!test::full() && ++turn % 16 != 2) continue;
      const Layout by_rows = Layout::row_major(dtype, {kRows, length});
      const Layout by_columns{dtype, by_rows.shape, {1, kRows}};
      expect_copy_right(by_rows, by_columns);
      expect_copy_right(by_columns, by_rows);
    }
  }
  expect_copy_right({DType::u32, {128, 2}, {3, 1}}, Layout::row_major(DType::u32, {128, 2}));
}

TEST(Copy, RefusesBadCalls) {
  const auto x = Array<float>::filled({2, 3}, 1);
  const auto out = Array<float>::filled({3}, 7);
  test::expect_refusal([&] { run(Copy{}, {x, out}); }, {"copy", "broadcast", "[2, 3]", "[3]"});
  test::expect_refusal([&] { run(Copy{}, {x}); }, {"2 tensors", "not 1"});
  const Tensor repeated = view(out.data(), {2, 3}, {0, 1}, test::device());
  test::expect_refusal([&] { run(Copy{}, {x, repeated}); }, {"out"});
  EXPECT_THAT(out.values(), testing::Each(7));
}

// Users' tables depend on these. A change needs a new family version.
TEST(Copy, TuningKeysAreFrozen) {
  const auto key = [](std::string_view architecture, const std::vector<Layout>& layouts) {
    const DeviceInfo device = describe_architecture(architecture);
    const Signature signature = Signature::of_layouts(find_family(builtin_families(), "copy"),
                                                      OwnedOp(Copy{}).view(), layouts, device);
    const ProblemKey problem = Analysis(signature, device).problem_key();
    return formatted("{} {} {}", problem.dtype, Dims(problem.extents), problem.operation);
  };
  const Layout out = Layout::row_major(DType::f32, {5, 6, 8});
  EXPECT_EQ(key("sm_90", {out, out}), "u32 [1, 1, 240] out=u32 x_step=1 out_step=1 aligned=1");
  EXPECT_EQ(key("x86-64-v3", {{DType::f16, {5, 6, 8}, {48, 1, 6}}, out}),
            "f16 [5, 6, 8] out=f32 x_step=transposed out_step=1 aligned=0");
}

TEST(Copy, PassesSelftest) { test::expect_selftest_passes("copy", test::full() ? 40 : 2); }

}  // namespace
}  // namespace accy
