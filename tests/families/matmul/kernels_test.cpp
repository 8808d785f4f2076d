// Every candidate: at its edges, on inexact and special values, and on random calls.
//
// Each distinct kernel costs a compile, so the quick tests keep to a few layouts of f32, which
// share their kernels, and leave the other combinations to selftest and the full run.
#include <cmath>
#include <limits>

#include "runtime/tuning/selftest.hpp"
#include "tests/harness/harness.hpp"

namespace accy::test {
namespace {

struct Sizes {
  const char* why;
  Index m;
  Index n;
  Index k;
};

Layout matrix(DType dtype, Index rows, Index columns, bool by_columns = false) {
  if (by_columns) return {dtype, {rows, columns}, {1, rows}};
  return Layout::row_major(dtype, {rows, columns});
}

Sample plain_call(const Sizes& sizes, bool a_by_columns, bool b_by_columns, DType in = DType::f32,
                  DType out = DType::f32) {
  return {Matmul{},
          {matrix(in, sizes.m, sizes.k, a_by_columns), matrix(in, sizes.k, sizes.n, b_by_columns),
           matrix(out, sizes.m, sizes.n)}};
}

// Rows are padded to an odd length, so that sizes do not change which kernel is compiled.
Sample padded_call(const Sizes& sizes, bool b_by_columns) {
  Sample sample = plain_call(sizes, false, b_by_columns);
  for (Layout& layout : sample.layouts) {
    Index& stride = layout.strides[b_by_columns && &layout == &sample.layouts[1] ? 1 : 0];
    stride = (stride + 2) | 1;
  }
  return sample;
}

TEST(MatmulKernels, AreRightOnBothSidesOfEveryTile) {
  // Register tiles have 1 to 8 rows and 8 to 64 columns; CUDA's tiles have sides of 16 to 128.
  std::vector<Sizes> cases;
  for (const Index m : {2, 3, 4, 5, 6, 7, 8, 9, 13, 15, 16, 17, 31, 32, 33}) {
    cases.push_back({"rows of a tile", m, 65, 9});
  }
  for (const Index n : {63, 64, 65, 71, 72, 73, 79, 80, 81, 127, 128, 129}) {
    cases.push_back({"columns of a tile", 5, n, 9});
  }
  for (const Index k : {2, 3, 4, 7, 8, 15, 16, 17, 31, 32, 33, 127, 128, 129, 255, 256, 257}) {
    cases.push_back({"a stage, a vector of k, or a first split", 5, 65, k});
  }
  for (const Index k : {511, 512, 513, 2047, 2048, 2049}) {
    cases.push_back({"a warp's span, or a first split", 2, 65, k});
  }
  for (const Index m : {63, 64, 65, 127, 128, 129}) cases.push_back({"block rows", m, 130, 3});
  for (const Sizes& sizes : cases) {
    for (const bool b_by_columns : {false, true}) {
      SCOPED_TRACE(sizes.why);
      expect_every_kernel_right(padded_call(sizes, b_by_columns));
    }
  }
}

TEST(MatmulKernels, AreRightAcrossBlocks) {
  const std::vector<Sizes> on_cpu{
      {"strips and steps of k", 13, 1100, 1100},
      {"blocks of rows and columns", 1030, 1030, 3},
      {"saved sums of several streamed blocks", 32, 9000, 20},
  };
  const std::vector<Sizes> on_cuda{{"a second group of tile rows", 1030, 130, 3}};
  for (const Sizes& sizes : device() == cpu() ? on_cpu : on_cuda) {
    SCOPED_TRACE(sizes.why);
    expect_every_kernel_right(padded_call(sizes, false));
    expect_every_kernel_right(padded_call(sizes, true));
  }
}

TEST(MatmulKernels, AreRightWhereRowsArePagesApart) {
  if (device() != cpu()) GTEST_SKIP() << "only the CPU packs such rows";
  expect_every_kernel_right(
      plain_call({"a is packed, and rows end on vectors", 67, 512, 1024}, false, false));
}

TEST(MatmulKernels, AreRightForOneRowOrColumn) {
  for (const Sizes& sizes : {Sizes{"a vector, split", 1, 131, 2049}, Sizes{"a column", 67, 1, 9},
                             Sizes{"a dot product, split", 1, 1, 4099}}) {
    SCOPED_TRACE(sizes.why);
    if (sizes.n == 1 && !full()) continue;
    expect_every_kernel_right(plain_call(sizes, false, false));
  }
}

TEST(MatmulKernels, AreRightOnAlignedColumnMajorA) {
  expect_every_kernel_right(plain_call({"ragged, in whole quads", 36, 132, 20}, true, false));
}

TEST(MatmulKernels, AreRightOnNarrowRows) {
  if (!full()) GTEST_SKIP() << "set ACCY_TEST_FULL=1";
  for (const Index n : {1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 23, 24, 25, 31, 32, 33}) {
    for (const Index m : {1, 7, 70}) {
      Sample sample = padded_call({"", m, n, 11}, false);
      expect_every_kernel_right(sample);
      sample.op = Matmul{.alpha = 3, .beta = 2};
      expect_every_kernel_right(sample);
    }
  }
}

TEST(MatmulKernels, AreRightForEveryTypeAndLayout) {
  if (!full()) GTEST_SKIP() << "set ACCY_TEST_FULL=1";
  int layout = 0;
  for (const DType in : kRealTypes) {
    if (in == DType::boolean) continue;
    const DType out = bytes_of(in) < 4 && !is_floating(in) ? DType::i32 : in;
    for (const Sizes& sizes : {Sizes{"odd", 19, 37, 35}, Sizes{"in quads", 20, 36, 36}}) {
      expect_every_kernel_right(plain_call(sizes, layout & 1, layout & 2, in, out));
      layout += sizes.m == 19 ? 1 : 2;
    }
  }
}

TEST(MatmulKernels, AreRightWhereBytesShareAWord) {
  if (device() != cpu()) GTEST_SKIP() << "only the CPU packs them so";
  Context context(Config{});
  const Target target = context.backend(cpu());
  for (const DType in : {DType::i8, DType::u8}) {
    for (const bool by_columns : {false, true}) {
      // Each count of bytes in the last word, less than a vector of words, and several steps of k.
      for (const Index k : {3, 65, 66, 67, 68, 1101}) {
        const Sample call = plain_call({"", 70, 77, k}, by_columns, by_columns, in, DType::i32);
        const Signature signature = Signature::of_layouts(context.family("matmul"), call.op.view(),
                                                          call.layouts, target.info);
        const Analysis analysis(signature, target.info);
        const auto packed = std::ranges::find_if(
            analysis.candidates(), [](const Candidate& c) { return c.name.starts_with("packed"); });
        EXPECT_EQ(test_call(context, signature, target, {packed->name}, 1).at(0).failure, "");
      }
    }
  }
}

TEST(MatmulKernels, AreRightWhereFewRowsArePacked) {
  if (device() != cpu()) GTEST_SKIP() << "only the CPU packs them";
  for (const Sizes& sizes : {Sizes{"few columns", 70, 3, 37}, Sizes{"steps of k", 21, 9, 2050}}) {
    SCOPED_TRACE(sizes.why);
    if (sizes.n < 8 && !full()) continue;
    expect_every_kernel_right(padded_call(sizes, false));
  }
}

TEST(MatmulKernels, AreRightAtExactSizes) {
  if (device() != cpu()) GTEST_SKIP() << "only the CPU has such kernels";
  std::vector<Sample> calls{
      plain_call({"narrow vectors", 5, 3, 2}, false, false),
      plain_call({"both packed", 13, 17, 11}, true, true, DType::bf16),
      plain_call({"vectors overlap where c is read", 23, 23, 23}, false, false)};
  calls.back().op = Matmul{.alpha = 3, .beta = 2};
  const Layout batch = Layout::row_major(DType::f32, {300, 9, 9});
  calls.push_back({Matmul{}, {batch, batch, batch}});
  Random random(1);
  for (int i = 0; i < (full() ? 40 : 0); ++i) {
    const Sizes sizes{"", random.between(1, 64), random.between(1, 64), random.between(1, 64)};
    calls.push_back(plain_call(sizes, random.chance(0.3), random.chance(0.3)));
    if (random.chance(0.5)) calls.back().op = Matmul{.beta = 2};
  }

  Context context(Config{});
  const Target target = context.backend(cpu());
  for (const Sample& call : calls) {
    Signature signature =
        Signature::of_layouts(context.family("matmul"), call.op.view(), call.layouts, target.info);
    signature.exact_sizes = true;
    EXPECT_EQ(test_call(context, signature, target, {"exact"}, 1).at(0).failure, "");
  }
}

TEST(MatmulKernels, PassSelftest) { expect_selftest_passes("matmul", full() ? 12 : 1); }

// Clang splits vectors that are too wide, so this machine can run another's tiles.
TEST(MatmulKernels, PassSelftestWithOtherVectorWidths) {
  if (device() != cpu()) GTEST_SKIP() << "only the CPU has a vector width";
  Context context(Config{});
  const Target host = context.backend(cpu());
  Target narrow = host;
  if (host.info.family == "x86-64") narrow.info = describe_architecture("x86-64-v2");
  Target wide = host;
  wide.info.cpu.vector_bytes = 64;
  wide.info.cpu.vector_registers = 32;
  const SelftestOptions options{.runs = full() ? 3 : 1, .seed = 2, .kernel = full() ? "" : "_6x"};
  for (const Target& target : {narrow, wide}) {
    for (const Verdict& verdict : selftest(context, context.family("matmul"), target, options)) {
      EXPECT_EQ(verdict.passed, options.runs) << verdict.kernel << ": " << verdict.failure;
    }
  }
}

// An f32 problem that every candidate fits, in one of the two layouts of b.
class Problem {
 public:
  static constexpr Index kM = 5;
  static constexpr Index kN = 65;
  static constexpr Index kK = 2101;

  std::vector<float> a = std::vector<float>(kM * kK);
  std::vector<float> b = std::vector<float>(kK * kN);

  void randomize() {
    Random random(3);
    for (float& value : a) value = float(2 * random.unit() - 1);
    for (float& value : b) value = float(2 * random.unit() - 1);
  }

  // Calls check(c) with each candidate's result, with b placed `offset` elements on.
  template <class Check>
  void for_each_result(const Runtime& runtime, Check check, int offset = 0) const {
    for (const bool by_columns : {false, true}) {
      const Layout layout = matrix(DType::f32, kK, kN, by_columns);
      std::vector<float> placed(offset + b.size());
      for (Index i = 0; i < kK * kN; ++i) {
        placed[offset + i / kN * layout.strides[0] + i % kN * layout.strides[1]] = b[i];
      }
      const Array<float> a_array(a, {kM, kK});
      const Array<float> b_array(placed);
      const auto c = Array<float>::filled({kM, kN}, 0);
      const std::vector<Tensor> tensors{a_array, layout.at(b_array.data() + offset, device()), c};
      for (const std::string& kernel : fitting_kernels(Matmul{}, tensors)) {
        SCOPED_TRACE(kernel);
        runtime.run(Matmul{}, tensors, {.kernel = kernel});
        check(c.values());
      }
    }
  }
};

TEST(MatmulKernels, KeepToTheErrorBound) {
  Problem problem;
  problem.randomize();
  std::vector<double> exact(Problem::kM * Problem::kN);
  std::vector<double> magnitude(exact.size());
  for (std::size_t i = 0; i < exact.size(); ++i) {
    for (Index d = 0; d < Problem::kK; ++d) {
      const double term = double(problem.a[i / Problem::kN * Problem::kK + d]) *
                          problem.b[d * Problem::kN + i % Problem::kN];
      exact[i] += term;
      magnitude[i] += std::abs(term);
    }
  }
  // The contract allows k times this. Random errors stay far below that, unlike rounded operands.
  const double unit = std::numeric_limits<float>::epsilon();
  problem.for_each_result(Runtime(), [&](const std::vector<float>& c) {
    for (std::size_t i = 0; i < c.size(); ++i) ASSERT_NEAR(c[i], exact[i], 4 * unit * magnitude[i]);
  });
}

TEST(MatmulKernels, KeepNaNInfinityAndSubnormalsInTheirPlaces) {
  constexpr Index kK = Problem::kK;
  constexpr Index kN = Problem::kN;
  constexpr float kInf = std::numeric_limits<float>::infinity();
  Problem problem;
  std::ranges::fill(problem.b, 1);
  // In the last place of k, where a kernel's padding would turn infinity into NaN.
  problem.a[0 * kK + kK - 1] = kInf;
  problem.a[1 * kK + 7] = std::numeric_limits<float>::quiet_NaN();
  problem.a[2 * kK] = problem.a[2 * kK + kK - 1] = 0x1p-149F;
  problem.a[3 * kK] = kInf;
  problem.a[3 * kK + kK - 1] = -kInf;
  problem.a[4 * kK + 1] = 3;
  problem.for_each_result(Runtime(), [&](const std::vector<float>& c) {
    for (Index j = 0; j < kN; ++j) {
      ASSERT_EQ(c[j], kInf);
      ASSERT_TRUE(std::isnan(c[kN + j]));
      ASSERT_EQ(c[2 * kN + j], 0x1p-148F);
      ASSERT_TRUE(std::isnan(c[3 * kN + j]));
      ASSERT_EQ(c[4 * kN + j], 3);
    }
  });
}

TEST(MatmulKernels, GiveTheSameBitsWhateverTheThreadsAndAlignment) {
  Problem problem;
  problem.randomize();
  std::vector<std::vector<float>> first;
  problem.for_each_result(Runtime({.threads = 1}), [&](const auto& c) { first.push_back(c); });
  std::size_t next = 0;
  problem.for_each_result(
      Runtime({.threads = 2}), [&](const auto& c) { EXPECT_TRUE(c == first.at(next++)); }, 1);
}

TEST(MatmulKernels, DeterministicIgnoresThreadsAndAlignment) {
  const Index n = device() == cpu() ? 64 : 8;
  const Index k = device() == cpu() ? 65536 : 4096;
  Random random(5);
  std::vector<float> values(n * k);
  for (float& value : values) value = float(2 * random.unit() - 1);
  const auto result = [&](int threads, int offset) {
    std::vector<float> placed(offset);
    placed.insert(placed.end(), values.begin(), values.end());
    const Array<float> data(placed);
    const auto c = Array<float>::filled({n, n}, 0);
    Runtime({.threads = threads})
        .run(Matmul{},
             {view(data.data() + offset, {n, k}, device()),
              view(data.data() + offset, {k, n}, device()), c},
             {.deterministic = true});
    return c.values();
  };
  EXPECT_TRUE(result(1, 0) == result(2, 1));
}

TEST(MatmulKernels, RoundSixteenBitSumsOnce) {
  // Ones added in bf16 would stop at 256. 2101 lies between 2096 and 2112.
  const auto a = Array<bf16>::filled({13, 2101}, bf16(1.0F));
  const auto b = Array<bf16>::filled({2101, 65}, bf16(1.0F));
  std::vector<std::string> kernels{"", device() == cpu() ? "stream_2x4_split" : "stream_4_split"};
  const auto c = Array<bf16>::filled({13, 65}, bf16(0.0F));
  if (full()) kernels = fitting_kernels(Matmul{}, {a, b, c});
  for (const std::string& kernel : kernels) {
    run(Matmul{}, {a, b, c}, {.kernel = kernel});
    for (const bf16 value : c.values()) ASSERT_EQ(float(value), 2096) << kernel;
  }
}

}  // namespace
}  // namespace accy::test
