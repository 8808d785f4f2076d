#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "runtime/context.hpp"
#include "runtime/plan/analysis.hpp"
#include "runtime/tuning/selftest.hpp"
#include "runtime/tuning/trial.hpp"
#include "tests/harness/harness.hpp"
#include "tests/harness/instruction_sets.hpp"

namespace accy {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::FloatNear;
using testing::Pointwise;

bool on_gpu() { return test::device() != cpu(); }

// A quick run takes one candidate for each file of kernels.
bool is_left_out(const std::string& kernel) {
  static constexpr std::string_view kQuick[] = {"tiles_3", "rows", "mma_128", "fma_32", "general"};
  return !test::full() && std::ranges::count(kQuick, kernel) == 0;
}

// Those that fit.
std::vector<std::string> kernels_for(const Attention& op, Tensors tensors) {
  std::vector<std::string> names = test::fitting_kernels(op, tensors);
  std::erase_if(names, is_left_out);
  EXPECT_GE(names.size(), 2);
  return names;
}

// A call of [batch, heads, rows, 16] with lengths, whose inputs a test may spoil. Most tests share
// its types, and so its kernels. Tensor cores take them.
struct Case {
  static constexpr Index kFeatures = 16;

  Case(Index heads, Index queries, Index keys, const std::vector<int>& in_use,
       DType dtype = DType::f16)
      : q(empty(dtype, {1, heads, queries, kFeatures})),
        k(empty(dtype, {1, 1, keys, kFeatures})),
        v(empty(dtype, {1, 1, keys, kFeatures})),
        lengths(in_use) {
    Random random(1);
    for (const Tensor& x : {q.tensor(), k.tensor(), v.tensor()}) {
      generate(x, [&] { return double(random.between(-8, 8)) / 4; });
    }
  }

  static void set_row(const Tensor& x, Index row, double value) {
    generate(x.slice(2, row, row + 1), [&] { return value; });
  }

  // Every batch item has the same q, k and v.
  std::vector<Tensor> with(Tensors held, const Tensor& out) const {
    std::vector<Tensor> tensors(held.begin(), held.end());
    Dims strides = tensors[0].strides();
    strides[0] = 0;
    tensors[0] = view(tensors[0].data(), tensors[0].dtype(), shape(), strides, out.device());
    tensors.push_back(out);
    return tensors;
  }
  Dims shape() const { return {lengths.size(), q.shape()[1], q.shape()[2], kFeatures}; }
  std::vector<Tensor> inputs() const {
    std::vector<Tensor> all{q, k, v, view(lengths.data(), {lengths.size()})};
    all.insert(all.end(), extras.begin(), extras.end());
    return all;
  }

  // In f64, by the family's plain loop.
  std::vector<float> expected() const {
    std::vector<float> out(Layout{.shape = shape()}.size());
    find_family(builtin_families(), "attention")
        .reference(OwnedOp(op).view(), with(inputs(), view(out.data(), shape())));
    return out;
  }

  void expect_of_every_kernel(const std::vector<float>& wanted, float tolerance = 2e-3F) const {
    std::vector<Buffer> buffers;
    for (const Tensor& input : inputs()) {
      copy(input, buffers.emplace_back(empty(input.dtype(), input.shape(), test::device())));
    }
    const std::vector<Tensor> held(buffers.begin(), buffers.end());
    const auto nans = [&] { return test::Array<float>::filled(shape(), NAN); };
    for (const std::string& kernel : kernels_for(op, with(held, nans()))) {
      const test::Array<float> out = nans();
      run(op, with(held, out), {.kernel = kernel});
      EXPECT_THAT(out.values(), Pointwise(testing::NanSensitiveFloatNear(tolerance), wanted))
          << kernel;
    }
  }

  Attention op{.lengths = true};
  Buffer q;
  Buffer k;
  Buffer v;
  std::vector<int> lengths;
  std::vector<Tensor> extras;
};

TEST(Attention, WeighsValuesByTheSoftmaxOfTheScores) {
  const test::Array<float> q({1, 1, 1}, {3, 1});
  const test::Array<float> k({0, 1}, {2, 1});
  const test::Array<float> v({4, 8}, {2, 1});
  const auto out = test::Array<float>::filled({3, 1}, -1);
  run(Attention{.scale = std::log(3.0), .causal = true}, {q, k, v, out});
  EXPECT_THAT(out.values(), ElementsAre(0, 4, FloatNear(7, 1e-6F)));
  run(Attention{}, {q, k.tensor().slice(0, 0, 0), v.tensor().slice(0, 0, 0), out});
  EXPECT_THAT(out.values(), Each(0));
}

TEST(Attention, RefusesWhatDoesNotGoTogether) {
  const auto floats = [](const Dims& shape) { return test::Array<float>::filled(shape, 0); };
  const auto q = floats({2, 4, 3, 8});
  const auto k = floats({2, 2, 5, 8});
  const auto out = floats({2, 4, 3, 8});
  const Buffer ints = empty(DType::i32, {3}, test::device());
  const auto refuses = [&](const Attention& op, const std::vector<Tensor>& tensors,
                           const char* words) {
    test::expect_refusal([&] { run(op, tensors); }, {"attention", words});
  };
  refuses({}, {q, floats({2, 3, 5, 8}), floats({2, 3, 5, 8}), out}, "must divide");
  refuses({}, {q, k, floats({2, 4, 5, 8}), out}, "same number of heads");
  refuses({}, {q, floats({2, 2, 5, 7}), k, out}, "same number of features");
  refuses({}, {q, k, floats({2, 2, 6, 8}), out}, "same number of rows");
  refuses({}, {q, k, floats({3, 2, 5, 8}), out}, "do not broadcast");
  refuses({}, {q, k, floats({8}), out}, "rows and features");
  refuses({}, {q, k, k, floats({2, 4, 3, 7})}, "[2, 4, 3, 8]");
  refuses({}, {q, k, test::Array<std::int8_t>::filled({5, 8}, 0), out}, "i8");
  refuses({}, {q, k, k, ints, out}, "lengths need the field");
  refuses({.scale = Scalar::complex(1, 1)}, {q, k, k, out}, "scale");
  refuses({.lengths = true}, {q, k, k, ints, out}, "batch axes [2]");
  refuses({.lengths = true}, {q, k, k, floats({2}), out}, "i32 or i64");
  refuses({.score = "x + e0"}, {q, k, k, ints, out}, "[2, 4, 3, 5]");
  refuses({.score = "x + e0"}, {q, k, k, out}, "e0");
}

TEST(Attention, KeysPastALengthChangeNothing) {
  for (const bool causal : {false, true}) {
    Case call(3, 7, 120, {70, 0, 1, 64, 5});
    call.op.causal = causal;
    const std::vector<float> clean = call.expected();
    for (Index key = 70; key < 120; ++key) {
      Case::set_row(call.k, key, NAN);
      Case::set_row(call.v, key, INFINITY);
    }
    call.expect_of_every_kernel(clean);
  }
}

// On the CPU they lie in a page that cannot be read. gpusim stops a read of what was never written.
TEST(Attention, KeysPastALengthAreNotRead) {
  constexpr Index kInUse = 37;
  constexpr Index kRowBytes = 32;
  const auto page = Index(sysconf(_SC_PAGESIZE));
  const Buffer memory = empty(DType::u8, {3 * page}, test::device());
  char* const start = static_cast<char*>(memory.data());
  char* const forbidden = start + 2 * page - std::bit_cast<std::uintptr_t>(start) % page;
  const Tensor cache = view(forbidden - kInUse * kRowBytes, DType::f16, {100, 16}, test::device());
  const auto ones = test::Array<f16>::filled({kInUse, 16}, f16(1.0F));
  copy(ones, cache.slice(0, 0, kInUse));
  ASSERT_TRUE(on_gpu() || mprotect(forbidden, page, PROT_NONE) == 0);

  const test::Array<int> length(std::vector{int(kInUse)});
  const auto out = test::Array<float>::filled({kInUse, 16}, 0);
  const std::vector<Tensor> tensors{ones, cache, cache, length, out};
  for (const std::string& kernel : kernels_for(Attention{.lengths = true}, tensors)) {
    run(Attention{.lengths = true}, tensors, {.kernel = kernel});
    EXPECT_THAT(out.values(), Each(FloatNear(1, 1e-6F))) << kernel;
  }
  ASSERT_TRUE(on_gpu() || mprotect(forbidden, page, PROT_READ | PROT_WRITE) == 0);
}

TEST(Attention, ALaterKeyCannotSpoilAnEarlierQuery) {
  Case call(2, 70, 90, {90});
  call.op.causal = true;
  Case::set_row(call.v, 66, INFINITY);
  Case::set_row(call.v, 75, NAN);
  Case::set_row(call.k, 80, NAN);
  // Small scores, so that no weight vanishes beside the infinity.
  call.op.scale = 0.03;
  const std::vector<float> wanted = call.expected();
  ASSERT_TRUE(std::isfinite(wanted[45 * 16]) && std::isinf(wanted[46 * 16]) &&
              std::isnan(wanted[55 * 16]));
  call.expect_of_every_kernel(wanted);
}

TEST(Attention, AMaskedKeyAddsNothingAndAMaskedRowIsZero) {
  Case call(2, 3, 80, {80});
  const Buffer mask = empty(DType::boolean, {3, 80});
  Index position = 0;
  generate(mask, [&] {
    const Index at = position++;
    return at % 80 % 3 != 0 && (at < 80 || at >= 230);  // the last row's first tile is all hidden
  });
  call.op.score = "e0 ? x : -inf";
  call.extras = {mask};
  const std::vector<float> clean = call.expected();
  ASSERT_THAT(std::span(clean).subspan(16, 16), Each(0));
  for (Index key = 0; key < 80; key += 3) Case::set_row(key % 2 == 0 ? call.k : call.v, key, NAN);
  call.expect_of_every_kernel(clean);
}

TEST(Attention, TakesScoresOfAnySize) {
  Case call(1, 5, 100, {100});
  for (const double scale : {1e30, -1e30, 0.0}) {
    call.op.scale = scale;
    call.expect_of_every_kernel(call.expected());
  }
}

TEST(Attention, JoinsSlicesAndSpansOfKeys) {
  Case sliced(3, 2, 2300, {2300, 1100, 3});
  sliced.op.causal = true;
  sliced.expect_of_every_kernel(sliced.expected());

  if (on_gpu() && !test::full()) return;
  // So many items that none is sliced.
  std::vector<int> lengths(on_gpu() ? 530 : 70, 0);
  lengths[1] = 2 * 4096 + 70;
  const Case spanned(1, 1, lengths[1], lengths);
  spanned.expect_of_every_kernel(spanned.expected());
}

// Equal terms all round one way, and rising scores rescale the sums at every tile.
TEST(Attention, StaysAccurateOnVeryLongRows) {
  if (!test::full()) GTEST_SKIP() << "needs ACCY_TEST_FULL";
  const Index keys = on_gpu() ? 1 << 15 : 1 << 19;
  Case call(1, 1, keys, {int(keys)}, DType::f32);
  Case::set_row(call.q, 0, 1);
  for (Index i = 0; i < keys * Case::kFeatures; ++i) {
    const float ramp = float(Index(i / Case::kFeatures)) / float(keys);
    static_cast<float*>(call.k.data())[i] = ramp / 4;
    static_cast<float*>(call.v.data())[i] = i % 2 == 0 ? 0.7F : ramp;
  }
  call.expect_of_every_kernel(call.expected(), 3e-6F);
}

TEST(Attention, ABadLengthIsAnError) {
  const auto x = test::Array<f16>::filled({2, 1, 4, 16}, f16(1.0F));
  for (const int bad : {5, -1}) {
    const test::Array<int> lengths({4, bad});
    const auto out = test::Array<float>::filled({2, 1, 4, 16}, 9);
    const auto call = [&] {
      run(Attention{.lengths = true}, {x, x, x, lengths, out});
      synchronize(test::device());
    };
    test::expect_refusal(call, {"attention", formatted("lengths holds {} for batch item 1", bad)});
    EXPECT_EQ(out.values().front(), on_gpu() ? 1 : 9);
    EXPECT_EQ(out.values().back(), on_gpu() ? 0 : 9);
  }
}

TEST(Attention, BitsDependNeitherOnThreadsNorOnCapacity) {
  if (on_gpu()) GTEST_SKIP() << "for the CPU";
  const Case call(2, 100, 3000, {2100});
  for (const char* kernel : {"tiles_3", "rows"}) {
    const auto result = [&](int threads, Index capacity) {
      std::vector<Tensor> inputs = call.inputs();
      for (const int cache : {1, 2}) inputs[cache] = inputs[cache].slice(2, 0, capacity);
      const auto out = test::Array<float>::filled(call.shape(), 0);
      Runtime({.threads = threads})
          .run(Attention{.causal = true, .lengths = true}, call.with(inputs, out),
               {.kernel = kernel});
      return out.values();
    };
    EXPECT_EQ(result(1, 3000), result(7, 2100)) << kernel;
  }
}

TEST(Attention, ScratchDoesNotGrowWithQueriesTimesKeys) {
  Context context(Config{});
  const DeviceInfo device = context.backend(test::device())->info();
  const auto most_scratch = [&](Index queries, Index keys) {
    const Layout q = Layout::row_major(DType::f16, {8, queries, 64});
    const Layout k = Layout::row_major(DType::f16, {8, keys, 64});
    const Signature call = Signature::of_layouts(
        context.family("attention"), OwnedOp(Attention{}).view(), std::vector{q, k, k, q}, device);
    const Analysis analysis(call, device);
    Index most = 0;
    for (const Candidate* each : analysis.ranked()) {
      most = std::max(most, each->lower().scratch_bytes);
    }
    return most;
  };
  EXPECT_EQ(most_scratch(8192, 1 << 24), most_scratch(8192, 8192));
  EXPECT_EQ(most_scratch(1, 1 << 24), most_scratch(1, 1 << 20));
}

// Deterministic calls count on the same bits. To spare compiles, a quick run compares those of the
// first call only.
TEST(Attention, TheFormForAnySizeIsRightAndGivesTheSameBits) {
  struct Sizes {
    const char* why;
    Index features;
    Index value_features;
    Index keys;
    bool only_if_full = false;
  };
  constexpr Sizes kCases[] = {
      {"there are sums to spare", 16, 16, 70},
      {"no row is whole packs or vectors", 37, 51, 45},
      {"only k is whole, in several runs", 88, 33, 20},
      {"only v is whole, and the keys are sliced", 3, 56, 1100},
      {"no features", 0, 40, 9},
      {"the second class, in passes of two lengths", 24, 104, 70, true},
      {"the widest class", 8, 280, 40, true},
  };
  Context context(Config{});
  const Target usual = context.backend(test::device());
  Target general = usual;
  general.info.any_size = true;
  for (const Sizes& sizes : kCases) {
    if (sizes.only_if_full && !test::full()) continue;
    const Signature call = Signature::of_layouts(
        context.family("attention"), OwnedOp(Attention{.causal = true, .lengths = true}).view(),
        std::vector{Layout::row_major(DType::f16, {1, 2, 12, sizes.features}),
                    Layout::row_major(DType::f16, {1, 1, sizes.keys, sizes.features}),
                    Layout::row_major(DType::f16, {1, 1, sizes.keys, sizes.value_features}),
                    Layout::row_major(DType::i32, {1}),
                    Layout::row_major(DType::f32, {1, 2, 12, sizes.value_features})},
        usual.info);
    const Trial trial(call, usual, 1);
    const Trial::Images expected = trial.reference();
    const Analysis analysis(call, usual.info);
    for (const Candidate* each : analysis.ranked()) {
      if (is_left_out(each->name)) continue;
      SCOPED_TRACE(formatted("{}: {}", each->name, sizes.why));
      const auto result = [&](const Target& target) {
        return trial.run(load_checked(context, call, target, {.pinned = each->name}));
      };
      const Trial::Images actual = result(general);
      EXPECT_EQ(trial.difference(expected, actual), "");
      if (test::full() || &sizes == std::begin(kCases)) {
        EXPECT_TRUE(actual == result(usual));
      }
    }
  }
}

// Or a bundle would need a kernel for each count of features, to serve deterministic calls.
TEST(Attention, TheFormForAnySizeFitsWhereTheUsualOneDoes) {
  Context context(Config{});
  for (const char* const architecture : {"sm_75", "sm_90", "sm_120"}) {
    const DeviceInfo usual = describe_architecture(architecture);
    DeviceInfo general = usual;
    general.any_size = true;
    for (Index features = 8; features <= 520; features += 32) {
      for (Index value_features = 8; value_features <= 520; value_features += 16) {
        const Signature call =
            Signature::of_layouts(context.family("attention"), OwnedOp(Attention{}).view(),
                                  std::vector{Layout::row_major(DType::f16, {9, features}),
                                              Layout::row_major(DType::f16, {9, features}),
                                              Layout::row_major(DType::f16, {9, value_features}),
                                              Layout::row_major(DType::f16, {9, value_features})},
                                  usual);
        EXPECT_EQ(Analysis(call, general).ranked().size(), Analysis(call, usual).ranked().size())
            << architecture << ": " << to_string(call);
      }
    }
  }
}

TEST(Attention, PassesSelftest) {
  test::expect_selftest_passes("attention", test::full() ? 40 : 1);
}

// Clang splits vectors that are too wide, so this machine can run another's.
TEST(Attention, PassesSelftestWithOtherVectorWidths) {
  if (on_gpu() || !test::full()) GTEST_SKIP() << "for the CPU and ACCY_TEST_FULL";
  Context context(Config{});
  for (const int bytes : {16, 64}) {
    Target target = context.backend(cpu());
    target.info = test::with_vector_bytes(target.info, bytes);
    target.info.cpu.vector_registers = 32;
    for (const Verdict& verdict :
         selftest(context, context.family("attention"), target, {.runs = 2})) {
      EXPECT_EQ(verdict.passed, 2) << verdict.kernel << ": " << verdict.failure;
    }
  }
}

TEST(Attention, CompilesForOtherProcessors) {
  if (on_gpu() || !test::full()) GTEST_SKIP() << "for the CPU and ACCY_TEST_FULL";
  const Layout q = Layout::row_major(DType::f32, {6, 2, 40});
  const Layout k = Layout::row_major(DType::f16, {2, 50, 40});
  test::expect_compiles_everywhere({Attention{.score = "x + index(-1)"}, {q, k, k, q}});
}

}  // namespace
}  // namespace accy
