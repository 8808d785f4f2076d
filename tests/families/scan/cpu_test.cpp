// The CPU's kernels as other machines would build and run them.
#include <numeric>

#include "accy/ops/scan.hpp"
#include "runtime/plan/analysis.hpp"
#include "runtime/tuning/selftest.hpp"
#include "tests/harness/harness.hpp"
#include "tests/harness/instruction_sets.hpp"

namespace accy {
namespace {

// Clang splits or widens vectors to what the host has, so every width runs here.
TEST(CpuScan, IsRightAtOtherVectorWidths) {
  Context context{Config{}};
  Target target = context.backend(cpu());
  const DeviceInfo native = target.info;
  for (const int vector_bytes : {16, 32, 64}) {
    if (vector_bytes == native.cpu.vector_bytes) continue;
    target.info = test::with_vector_bytes(native, vector_bytes);
    for (const std::string_view family : {"scan", "copy"}) {
      const SelftestOptions options{.runs = test::full() ? 6 : 1, .seed = 2};
      for (const Verdict& verdict : selftest(context, context.family(family), target, options)) {
        EXPECT_EQ(verdict.passed, options.runs)
            << vector_bytes << " bytes, " << verdict.kernel << ": " << verdict.failure;
      }
    }
  }
}

// They have networks of their own. Rows of an odd length start at every alignment.
TEST(CpuScan, FloatingSumsAreRightAtOtherVectorWidths) {
  Context context{Config{}};
  Target target = context.backend(cpu());
  const DeviceInfo native = target.info;
  for (const auto& [vector_bytes, dtype] : {std::pair(16, DType::f64), std::pair(64, DType::f32)}) {
    target.info = test::with_vector_bytes(native, vector_bytes);
    const auto expect_right = [&](const Sample& call, const std::string& kernel) {
      const Signature signature = Signature::of_layouts(context.family(call.op.view().name),
                                                        call.op.view(), call.layouts, target.info);
      EXPECT_EQ(test_call(context, signature, target, {kernel}, 1)[0].failure, "") << vector_bytes;
    };
    const Layout x = Layout::row_major(dtype, {33, 2501});
    const Layout heads = Layout::row_major(DType::u8, x.shape);
    expect_right({Scan{.exclusive = true, .reverse = true}, {x, heads, x}}, "rows_stream");
    expect_right({Reduce{.axes = {1}}, {x, Layout::row_major(dtype, {33})}}, "rows");
    if (test::full()) expect_right({Scan{}, {x, x}}, "rows_stream");
  }
}

TEST(CpuScan, ChunksGiveTheSameBitsOnAnyNumberOfThreads) {
  std::vector<float> values(3 * 400'001);
  Random random(1);
  for (float& value : values) value = static_cast<float>(random.unit());
  const auto in_place_on = [&](int threads) {
    std::vector<float> sums = values;
    const Tensor x = view(sums.data(), {3, 400'001});
    Runtime(Config{.threads = threads}).run(Scan{}, {x, x}, {.kernel = "chunks_32k"});
    return sums;
  };
  const std::vector<float> alone = in_place_on(1);
  EXPECT_NEAR(alone.back(), 200'000, 1'000);
  for (const int threads : {2, 3, 16}) EXPECT_TRUE(in_place_on(threads) == alone) << threads;
}

// Rows that are taken whole, and blocks with each overlap, the last rows going singly.
TEST(CpuScan, LanesGiveTheBitsOfAPlainLoopInPlace) {
  constexpr Index kRows = 35;
  Random random(1);
  for (const Index length : {3, 17, 18, 19, 20, 160}) {
    for (const bool reverse : {false, true}) {
      std::vector<float> sums(kRows * length);
      for (float& term : sums) term = static_cast<float>(random.unit());
      std::vector<float> expected = sums;
      for (auto row = expected.begin(); row != expected.end(); row += length) {
        if (reverse) std::reverse(row, row + length);
        std::partial_sum(row, row + length, row);
        if (reverse) std::reverse(row, row + length);
      }
      const Tensor x = view(sums.data(), {kRows, length});
      run(Scan{.reverse = reverse}, {x, x}, {.kernel = "lanes"});
      EXPECT_EQ(sums, expected) << length << (reverse ? " in reverse" : "");
    }
  }
}

TEST(CpuScan, CompilesForEveryInstructionSet) {
  const Layout tall = Layout::row_major(DType::f32, {40'000, 40});
  const Layout wide = Layout::row_major(DType::f32, {40, 40'000});
  test::expect_compiles_everywhere({Scan{}, {wide, wide}}, test::full() ? "" : "chunks_32k_stream");
  test::expect_compiles_everywhere({Scan{.axis = 0}, {tall, tall}},
                                   test::full() ? "" : "band_chunks_stream");
}

TEST(CpuScan, ChunksStayFiniteWhereTheSerialSumDoes) {
  // Every other term, and so every lane of a vector, adds up to infinity.
  std::vector<float> terms(100'000, 0x1p120F);
  std::vector<float> expected = terms;
  for (std::size_t i = 1; i < terms.size(); i += 2) {
    terms[i] = -terms[i];
    expected[i] = 0;
  }
  const Tensor x = view(terms.data(), {terms.size()});
  run(Scan{}, {x, x}, {.kernel = "chunks_32k"});
  EXPECT_TRUE(terms == expected);
}

// A chunk starts from totals that were taken in another order, a little above or below the result
// before it.
template <class Out>
void expect_seams_mended(const Scan& op) {
  constexpr Index kChunk = 8192;
  Random random(2);
  std::vector<float> x(150 * kChunk);
  for (Index i = 0; i < std::ssize(x); ++i) {
    const Index chunk = i / kChunk;
    const bool zero = chunk % 5 == 4 || (i % kChunk < 40 && chunk % 2 == 0);
    x[i] = zero ? 0 : static_cast<float>(random.unit() * (i % kChunk < 90 ? 1e-4 : 1));
  }
  std::vector<Out> sums(x.size());
  run(op, {view(x.data(), {x.size()}), view(sums.data(), {x.size()})}, {.kernel = "chunks_32k"});
  double exact = op.exclusive ? 0 : x[0];
  Index faults = 0;
  for (std::size_t i = 1; i < x.size(); ++i) {
    const float term = x[i - op.exclusive];
    exact += term;
    faults += sums[i] < sums[i - 1] || (term == 0 && sums[i] != sums[i - 1]) ||
              std::abs(sums[i] - exact) > 1e-5 * exact + (std::is_integral_v<Out> ? 1 : 0);
  }
  EXPECT_EQ(faults, 0);
}

TEST(CpuScan, SumsNeitherFallNorRiseBetweenChunks) {
  expect_seams_mended<float>({});
  expect_seams_mended<int>({.exclusive = true});
}

TEST(CpuScan, StreamsRowsOfAnyLengthAndAlignment) {
  std::vector<double> x(300), plain(x.size()), storage(x.size() + 8);
  std::iota(x.begin(), x.end(), 1);
  std::inclusive_scan(x.rbegin(), x.rend(), plain.rbegin());
  for (const Index length : {1, 3, 9, 31, 100, 300}) {
    for (Index offset = 0; offset < 8; ++offset) {
      std::ranges::fill(storage, -1);
      std::vector<double> expected = storage;
      std::copy(plain.end() - length, plain.end(), expected.begin() + offset);
      run(Scan{.reverse = true},
          {view(&x.back() + 1 - length, {length}), view(&storage[offset], {length})},
          {.kernel = "rows_stream"});
      EXPECT_EQ(storage, expected) << length << " at " << offset;
    }
  }
}

TEST(CpuScan, ChunksAreTotalledDuringAReverseScan) {
  std::vector<int> values(500'003);
  std::vector<int> expected(values.size());
  for (int i = static_cast<int>(values.size()) - 1, sum = 0; i >= 0; --i) {
    values[i] = i % 1001;
    expected[i] = sum += values[i];
  }
  const Tensor x = view(values.data(), {values.size()});
  Runtime(Config{.threads = 3}).run(Scan{.reverse = true}, {x, x}, {.kernel = "chunks_32k"});
  EXPECT_TRUE(values == expected);
}

TEST(CpuScan, ThreadsShareATallAndNarrowArray) {
  for (const int columns : {3, 8, 21}) {
    constexpr int kLength = 100'001;
    std::vector<int> values(static_cast<std::size_t>(kLength) * columns);
    std::vector<int> expected(values.size());
    for (int i = 0; i < std::ssize(values); ++i) {
      values[i] = i % 1001;
      expected[i] = values[i] + (i < columns ? 0 : expected[i - columns]);
    }
    for (const char* kernel : {"band_chunks", "band_chunks_stream"}) {
      std::vector<int> sums = values;
      const Tensor x = view(sums.data(), {kLength, columns});
      Runtime(Config{.threads = 5}).run(Scan{.axis = 0}, {x, x}, {.kernel = kernel});
      EXPECT_TRUE(sums == expected) << kernel << ", " << columns;
    }
  }
  const DeviceInfo device = describe_architecture("x86-64-v3");
  const Layout tall = Layout::row_major(DType::f32, {10'000'000, 8});
  const OwnedOp op = Scan{.axis = 0};
  const Signature signature = Signature::of_layouts(find_family(builtin_families(), "scan"),
                                                    op.view(), std::vector{tall, tall}, device);
  EXPECT_THAT(Analysis(signature, device).ranked().front()->name,
              testing::StartsWith("band_chunks"));
}

TEST(CpuScan, BandsTakeEveryOption) {
  const Scan op{.axis = 1,
                .combine = "a & 1 ? a - b : a + b",
                .identity = "0",
                .exclusive = true,
                .reverse = true};
  const Dims shape{2, 1300, 37};
  const Layout numbers = Layout::row_major(DType::i32, shape);
  test::expect_every_kernel_right({op, {numbers, Layout::row_major(DType::u8, shape), numbers}});
}

}  // namespace
}  // namespace accy
