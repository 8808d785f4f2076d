#include <cmath>
#include <cstring>

#include "accy/ops/scan.hpp"
#include "jit/backend.hpp"
#include "runtime/plan/analysis.hpp"
#include "tests/harness/float_control.hpp"
#include "tests/harness/harness.hpp"
#include "tests/harness/resident_blocks.hpp"

namespace accy {
namespace {

using test::Array;
using testing::ElementsAre;
using testing::IsNan;

// Neither commutes nor forgets an element, so any misplaced join shows.
constexpr std::string_view kShiftsAndFlips = "a & 1 ? a - b : a + b";

bool on_cuda() { return test::device() != cpu(); }

template <class T, class Out = T>
std::vector<Out> scanned(const Scan& op, const std::vector<T>& values,
                         const std::vector<std::uint8_t>& heads = {},
                         const RunOptions& options = {}) {
  const Array<T> x(values);
  const auto out = Array<Out>::filled({values.size()}, Out(99));
  if (heads.empty()) {
    run(op, {x, out}, options);
  } else {
    run(op, {x, Array(heads), out}, options);
  }
  return out.values();
}

std::vector<std::string> kernels_for(const Scan& op, DType dtype, const Dims& shape) {
  const Buffer x = empty(dtype, shape, test::device());
  const Buffer out = empty(dtype, shape, test::device());
  return test::fitting_kernels(op, {x, out});
}

void expect_scan_right(const Scan& op, DType dtype, const Dims& shape, bool segmented = false) {
  SCOPED_TRACE(to_string(shape));
  Sample sample{op, {Layout::row_major(dtype, shape), Layout::row_major(dtype, shape)}};
  if (segmented)
    sample.layouts.insert(sample.layouts.begin() + 1, Layout::row_major(DType::u8, shape));
  test::expect_every_kernel_right(sample);
}

std::vector<float> inexact_values(Index count) {
  Random random(5);
  std::vector<float> values(count);
  for (float& value : values) value = static_cast<float>(random.unit() - 0.3);
  return values;
}

TEST(Scan, RunsInReverseExclusivelyAndInSegments) {
  const std::vector<int> x{1, 2, 4};
  EXPECT_THAT(scanned({}, x), ElementsAre(1, 3, 7));
  EXPECT_THAT(scanned({.reverse = true}, x), ElementsAre(7, 6, 4));
  EXPECT_THAT(scanned({.exclusive = true}, x), ElementsAre(0, 1, 3));
  EXPECT_THAT(scanned({}, x, {0, 0, 1}), ElementsAre(1, 3, 4));
  EXPECT_THAT(scanned({.reverse = true}, x, {0, 0, 1}), ElementsAre(3, 2, 4));
}

TEST(Scan, StartsExclusiveScansFromTheIdentity) {
  EXPECT_THAT(scanned<std::int8_t>({.combine = "max", .exclusive = true}, {-5, 3, 1}),
              ElementsAre(-128, -5, 3));
  EXPECT_THAT(scanned<double>({.combine = "min", .exclusive = true}, {5, 3, 4}),
              ElementsAre(INFINITY, 5, 3));
  EXPECT_THAT(scanned<int>({.combine = "prod", .exclusive = true}, {2, 3, 4}),
              ElementsAre(1, 2, 6));
  EXPECT_THAT(scanned<int>({.identity = "100", .exclusive = true}, {1, 2, 4}),
              ElementsAre(100, 101, 103));
}

TEST(Scan, KeepsNanAndNegativeZero) {
  EXPECT_THAT(scanned<float>({.combine = "max"}, {2, NAN, 9}), ElementsAre(2, IsNan(), IsNan()));
  const std::vector<float> zeros(40'000, -0.0F);
  for (const std::string& kernel : kernels_for({}, DType::f32, {zeros.size()})) {
    const std::vector<float> sums = scanned({}, zeros, {}, {.kernel = kernel});
    EXPECT_EQ(std::memcmp(sums.data(), zeros.data(), zeros.size() * sizeof(float)), 0) << kernel;
  }
}

TEST(Scan, AccumulatesInTheWiderType) {
  EXPECT_EQ((scanned<std::uint8_t, int>({}, std::vector<std::uint8_t>(300, 1)).back()), 300);
  // In f16 itself, adding 1 to 2048 changes nothing.
  EXPECT_EQ(float(scanned({}, std::vector<f16>(3000, f16(1))).back()), 3000);
}

TEST(Scan, SumsBoolsAsOr) {
  // 128 + 128 would wrap to 0 in a byte.
  const Array<std::uint8_t> x({0, 128, 128, 0});
  const Tensor bools = view(static_cast<void*>(x.data()), DType::boolean, {4}, test::device());
  run(Scan{}, {bools, bools});
  EXPECT_THAT(x.values(), ElementsAre(0, 1, 1, 1));
}

TEST(Scan, FillsForwardAcrossManyTiles) {
  std::vector<int> x(150'000);
  x[3] = 7;
  x[90'001] = -2;
  std::vector<int> expected(x.size(), -2);
  std::fill_n(expected.begin(), 90'001, 7);
  std::fill_n(expected.begin(), 3, 0);
  EXPECT_EQ(scanned({.combine = "b != 0 ? b : a"}, x), expected);
}

TEST(Scan, TakesMoreRowsThanAGridHasInY) {
  std::vector<int> x;
  std::vector<int> expected;
  for (int row = 0; row < 65'537; ++row) {
    x.insert(x.end(), {row, 2});
    expected.insert(expected.end(), {row, row + 2});
  }
  const Array<int> rows(x, {65'537, 2});
  run(Scan{}, {rows, rows});
  EXPECT_EQ(rows.values(), expected);
}

TEST(Scan, ScansAMillionElementsInPlaceWithoutACopy) {
  std::vector<int> expected(1'000'003);
  for (int i = 0; i < std::ssize(expected); ++i) expected[i] = 3 * (i + 1);
  const auto x = Array<int>::filled({expected.size()}, 3);
  const Plan plan = prepare(Scan{}, {x, x});
  plan.run({x, x});
  EXPECT_EQ(x.values(), expected);
  EXPECT_LT(plan.workspace_bytes(), expected.size() / 10);
}

TEST(Scan, CountsBeyond32Bits) {
  if (on_cuda() || !test::full()) GTEST_SKIP() << "needs 4 GiB, the CPU and ACCY_TEST_FULL=1";
  std::vector<std::uint8_t> x((std::size_t{1} << 32) + 1);
  x[1] = 1;
  const Tensor tensor = view(x.data(), {x.size()});
  run(Scan{.combine = "max"}, {tensor, tensor});
  EXPECT_EQ(x.front(), 0);
  EXPECT_EQ(x.back(), 1);
  EXPECT_EQ(std::memchr(&x[1], 0, x.size() - 1), nullptr);
}

// Of vectors, teams, warps, blocks, chunks and the look-back's window, for 4-byte elements.
std::vector<Index> edge_lengths() {
  const std::vector<Index> edges =
      on_cuda() ? std::vector<Index>{4, 32, 512, 1024, 2048, 4096, 8192}
                : std::vector<Index>{4, 8, 16, 32, 136, 168, 8192, 32'768, 65'536};
  std::vector<Index> lengths{1, 34 * 2048 + 5};
  for (const Index edge : edges) lengths.insert(lengths.end(), {edge - 1, edge, edge + 1});
  return lengths;
}

TEST(Scan, IsRightOnBothSidesOfEachTile) {
  for (const Index n : edge_lengths()) {
    expect_scan_right({.combine = kShiftsAndFlips}, DType::i32, {n < 5000 ? 3 : 1, n});
  }
}

TEST(Scan, IsRightOnBothSidesOfEachTileWithEveryOption) {
  const Scan op{.combine = kShiftsAndFlips, .identity = "0", .exclusive = true, .reverse = true};
  for (const Index n : edge_lengths())
    expect_scan_right(op, DType::i32, {n < 5000 ? 3 : 1, n}, true);
}

TEST(Scan, IsRightOnBothSidesOfEachStripOfColumns) {
  const std::pair<Index, Index> shapes[] = {{8, 127},  {9, 129}, {17, 33}, {255, 8},  {256, 9},
                                            {257, 32}, {512, 3}, {513, 7}, {2, 4096}, {3, 4097}};
  for (const auto& [length, columns] : shapes) {
    expect_scan_right({.axis = 0, .combine = kShiftsAndFlips}, DType::i32, {length, columns});
  }
}

TEST(Scan, MovesPacksOfRowsAndOfHeads) {
  if (!on_cuda()) GTEST_SKIP() << "for CUDA's candidates";
  std::vector<DType> types{DType::i16};
  if (test::full()) types = {DType::u8, DType::i16, DType::i32, DType::i64};
  for (const DType dtype : types) {
    for (const bool reverse : {false, true}) {
      if (reverse && !test::full()) continue;
      const Scan op{.axis = 0, .combine = kShiftsAndFlips, .reverse = reverse};
      expect_scan_right(op, dtype, {300, 48}, true);
      if (!test::full()) continue;
      expect_scan_right(op, dtype, {40'000}, true);
      const Layout x = Layout::row_major(dtype, {300, 48});
      test::expect_every_kernel_right({op, {x, {DType::u8, {300, 48}, {1, 0}}, x}});
    }
  }
}

TEST(Scan, LookBackGivesTheSameBitsInEverySchedule) {
  if (!on_cuda()) GTEST_SKIP() << "for CUDA's candidates";
  if (!test::ResidentBlocks::can_be_set()) GTEST_SKIP() << "needs gpusim";
  // With all 40 tiles under way, some look back beyond one window.
  const std::vector<float> x = inexact_values(40 * 8192);
  const auto sums_with = [&](const char* kernel, int blocks) {
    const test::ResidentBlocks resident(blocks);
    return scanned({}, x, {}, {.kernel = kernel});
  };
  const std::vector<float> in_turn = sums_with("ordered_256x128b", 1);
  EXPECT_EQ(sums_with("lookback_256x128b", 40), in_turn);
  EXPECT_EQ(sums_with("lookback_256x128b_900ns", 0), in_turn);  // gpusim's default
}

// With every tile under way at once, as on a GPU, the nearest prefix can be several windows back.
template <class T>
void expect_long_look_backs_right(const char* kernel, Index tile_bytes, bool segmented) {
  constexpr int kTiles = 100;
  const Index tile = tile_bytes / Index{sizeof(T)};
  Random random(3);
  std::vector<T> x(kTiles * tile);
  for (T& value : x) value = static_cast<T>(random.bits());
  std::vector<std::uint8_t> heads(segmented ? x.size() : 0);
  if (segmented) heads[3 * tile + 5] = heads[90 * tile + 7] = 1;

  std::vector<T> expected = x;
  for (std::size_t i = 1; i < x.size(); ++i) {
    if (segmented && heads[i] != 0) continue;
    const auto before = static_cast<std::uint64_t>(expected[i - 1]);
    expected[i] = static_cast<T>(before % 2 != 0 ? before - x[i] : before + x[i]);
  }
  const test::ResidentBlocks resident(kTiles);
  EXPECT_EQ(scanned({.combine = kShiftsAndFlips}, x, heads, {.kernel = kernel}), expected)
      << kernel << ", " << sizeof(T) << " bytes, segmented " << segmented;
}

TEST(Scan, LooksBackOverSeveralWindowsInOrder) {
  if (!on_cuda()) GTEST_SKIP() << "for CUDA's candidates";
  for (const auto& [kernel, tile_bytes] :
       {std::pair("lookback_128x64b", 128 * 64), std::pair("ordered_256x128b", 256 * 128)}) {
    expect_long_look_backs_right<std::int32_t>(kernel, tile_bytes, false);
    expect_long_look_backs_right<std::int64_t>(kernel, tile_bytes, true);
    if (!test::full()) continue;
    expect_long_look_backs_right<std::int32_t>(kernel, tile_bytes, true);
    expect_long_look_backs_right<std::int64_t>(kernel, tile_bytes, false);
  }
}

TEST(Scan, JoinsSeveralTilesToASpanAndManySpansToARow) {
  if (!on_cuda() || !test::full()) GTEST_SKIP() << "needs CUDA and ACCY_TEST_FULL=1";
  expect_scan_right({.combine = kShiftsAndFlips}, DType::i32, {1025 * 4096 + 1});
}

// The tuner compares candidates on the family's data, so right ones must not be told apart.
TEST(Scan, CandidatesAgreeOnExpressionsThatOverflowOrRound) {
  const Layout x = Layout::row_major(DType::f32, {5000});
  const Layout layouts[] = {x, x};
  const std::pair<std::string_view, bool> cases[] = {
      {"a + b", true},
      {"a * b", true},
      {"sqrt(a * a + b * b)", false},
      {"max(a, b) + log(1 + exp(-abs(a - b)))", false}};
  for (const auto& [combine, exact] : cases) {
    const OwnedOp op = Scan{.combine = combine};
    EXPECT_EQ(find_family(builtin_families(), "scan").tolerance(op.view(), layouts) == 0, exact)
        << combine;
    if (test::full()) test::expect_every_kernel_right({op, {x, x}});
  }
}

TEST(Scan, StaysWithinTheErrorBound) {
  const std::vector<float> x = inexact_values(40'000);
  for (const std::string& kernel : kernels_for({}, DType::f32, {x.size()})) {
    const std::vector<float> sums = scanned({}, x, {}, {.kernel = kernel});
    double exact = 0;
    double magnitude = 0;
    for (std::size_t k = 1; k <= x.size(); ++k) {
      exact += x[k - 1];
      magnitude += std::abs(x[k - 1]);
      ASSERT_NEAR(sums[k - 1], exact, static_cast<double>(k) * 0x1p-24 * magnitude) << kernel;
    }
  }
}

TEST(Scan, DeterministicBitsIgnoreThreadsAndAlignment) {
  const std::vector<float> values = inexact_values(on_cuda() ? 50'001 : 500'001);
  const auto bits_with = [&](int threads, Index offset) {
    std::vector<float> shifted(offset);
    shifted.insert(shifted.end(), values.begin(), values.end());
    const Array<float> storage(shifted);
    const Tensor x = storage.tensor().slice(0, offset, std::ssize(shifted));
    Runtime(Config{.threads = threads}).run(Scan{}, {x, x}, {.deterministic = true});
    const std::vector<float> sums = storage.values();
    return std::vector<float>(sums.begin() + offset, sums.end());
  };
  const std::vector<float> first = bits_with(1, 0);
  EXPECT_EQ(bits_with(2, 0), first);
  EXPECT_EQ(bits_with(3, 1), first);
}

TEST(Scan, KeepsSubnormalsWhenTheCallerFlushesThem) {
  const std::vector<float> x(on_cuda() ? 5'000 : 200'000, 0x1p-149F);
  const std::uint64_t mode = test::float_control();
  test::set_float_control(test::kFlushToZero);
  const std::vector<float> sums = scanned({}, x);
  const std::vector<float> seeded = scanned({.identity = "1e-45", .exclusive = true}, x);
  test::set_float_control(mode);
  for (std::size_t i = 0; i < x.size(); ++i) ASSERT_EQ(sums[i], std::ldexp(float(i + 1), -149));
  EXPECT_EQ(seeded, sums);
}

TEST(Scan, AcceptsEmptyTensors) {
  const auto untouched = Array<float>::filled({1}, 7);
  for (const Dims& shape : {Dims{0, 3}, Dims{3, 0}}) {
    const Tensor nothing = view(untouched.data(), shape, test::device());
    run(Scan{.exclusive = true}, {nothing, nothing});
  }
  EXPECT_THAT(untouched.values(), ElementsAre(7));
}

TEST(Scan, RefusesBadCallsAndWritesNothing) {
  const auto x = Array<float>::filled({2, 3}, 1);
  const auto out = Array<float>::filled({2, 3}, 7);
  const auto heads = Array<std::uint8_t>::filled({3, 2}, 0);
  const auto refused = [](const Scan& op, Tensors tensors, const std::vector<std::string>& words) {
    test::expect_refusal([&] { run(op, tensors); }, words);
  };
  refused({.axis = 2}, {x, out}, {"scan", "axis 2", "f32[2, 3]"});
  refused({}, {x}, {"not 1"});
  refused({}, {x, out.tensor().transpose()}, {"out", "shape", "[3, 2]"});
  refused({}, {x, heads, out}, {"heads", "shape", "[3, 2]"});
  refused({}, {x, x, out}, {"heads", "bool or u8", "f32"});
  refused({.combine = "mean"}, {x, out}, {"combine", "mean", "sum, prod, min, max"});
  refused({.combine = "a ^ b"}, {x, out}, {"^", "f32"});
  refused({.combine = "a + b", .exclusive = true}, {x, out}, {"needs an identity"});
  refused({.identity = "a", .exclusive = true}, {x, out}, {"identity", "constant"});
  refused({}, {x, view(out.data(), {2, 3}, {0, 1}, test::device())}, {"out"});
  EXPECT_THAT(out.values(), testing::Each(7));
}

TEST(Scan, DefaultsToTheResultTypeOfNumPy) {
  const auto result = [](std::string_view combine, DType input) {
    const Layout x = Layout::row_major(input, {3});
    return find_family(builtin_families(), "scan")
        .outputs(OwnedOp(Scan{.combine = combine}).view(), {&x, 1}, std::nullopt)[0]
        .dtype;
  };
  EXPECT_EQ(result("sum", DType::boolean), DType::i64);
  EXPECT_EQ(result("prod", DType::u8), DType::u64);
  EXPECT_EQ(result("sum", DType::f16), DType::f16);
  EXPECT_EQ(result("max", DType::i8), DType::i8);
}

// Users' tables depend on these. A change needs a new family version.
TEST(Scan, TuningKeysAreFrozen) {
  const auto key = [](std::string_view architecture, const Scan& op, DType output) {
    const DeviceInfo device = describe_architecture(architecture);
    const Layout layouts[] = {Layout::row_major(DType::i16, {5, 6, 8}),
                              Layout::row_major(output, {5, 6, 8})};
    const Signature signature = Signature::of_layouts(find_family(builtin_families(), "scan"),
                                                      OwnedOp(op).view(), layouts, device);
    const ProblemKey problem = Analysis(signature, device).problem_key();
    return formatted("{} {} {}", problem.dtype, Dims(problem.extents), problem.operation);
  };
  EXPECT_EQ(
      key("sm_90", {.exclusive = true, .reverse = true}, DType::i32),
      "i16 [30, 8, 1] out=i32 combine=add(a, b) exclusive=1 segmented=0 layout=down aligned=1 "
      "in_place=0");
  EXPECT_EQ(key("x86-64-v3", {.axis = 1, .combine = "max"}, DType::f32),
            "i16 [5, 6, 8] out=f32 combine=max(a, b) exclusive=0 segmented=0 layout=columns "
            "aligned=0 in_place=0");
}

TEST(Scan, PassesSelftest) { test::expect_selftest_passes("scan", test::full() ? 30 : 2); }

}  // namespace
}  // namespace accy
