// Keys, choices, workspace and compiles, on devices that need not be here.
#include <set>

#include "jit/backend.hpp"
#include "runtime/plan/analysis.hpp"
#include "runtime/plan/lower.hpp"
#include "runtime/tuning/check.hpp"
#include "tests/harness/harness.hpp"

namespace accy::test {
namespace {

using testing::EndsWith;
using testing::IsEmpty;
using testing::StartsWith;

const std::vector<std::string> kCpus{"x86-64-v2", "x86-64-v3", "x86-64-v4", "aarch64"};
const std::vector<std::string> kGpus{"sm_75", "sm_80", "sm_86", "sm_90", "sm_120"};

const Family& matmul_family() { return find_family(builtin_families(), "matmul"); }

Layout dense(const Dims& shape, DType dtype = DType::f32) {
  return Layout::row_major(dtype, shape);
}

Sample product(Index m, Index n, Index k, bool b_by_columns = false, Index batches = 1) {
  Layout b = dense({batches, k, n});
  if (b_by_columns) b.strides = {k * n, 1, k};
  return {Matmul{}, {dense({batches, m, k}), b, dense({batches, m, n})}};
}

struct Analyzed {
  Signature signature;
  Analysis analysis;

  Analyzed(const Sample& call, const DeviceInfo& device, bool prepared = false)
      : signature([&] {
          Signature made =
              Signature::of_layouts(matmul_family(), call.op.view(), call.layouts, device);
          made.exact_sizes = prepared;
          return made;
        }()),
        analysis(signature, device) {}

  const Candidate& best() const { return *analysis.ranked().front(); }
};

DeviceInfo profile(std::string_view architecture, int cpu_threads = 8) {
  DeviceInfo device = describe_architecture(architecture);
  if (!device.is_cuda()) device.units = cpu_threads;
  return device;
}

// Users' tables hold these. To change one, raise the family's version.
TEST(MatmulCatalog, TuningKeysAreFrozen) {
  EXPECT_EQ(matmul_family().info().version, 1U);
  const auto key = [](const Sample& call, std::string_view architecture = "x86-64-v3") {
    const ProblemKey found = Analyzed(call, profile(architecture)).analysis.problem_key();
    return formatted("{}; {}; {}", found.operation, found.dtype, Dims(found.extents));
  };
  EXPECT_EQ(key(product(8, 16, 32)), "a=k b=n c=n acc=f32 out=f32 beta=0; f32; [8, 16, 32, 1]");
  EXPECT_EQ(key(product(8, 18, 32, true, 3), "sm_90"),
            "a=k4 b=k4 c=n acc=f32 out=f32 beta=0; f32; [8, 18, 32, 3]");
  EXPECT_EQ(key({Matmul{.alpha = 2, .beta = 1, .epilogue = " x"},
                 {{DType::f16, {8, 4}, {1, 8}},
                  {DType::f16, {4, 6}, {12, 2}},
                  {DType::i8, {8, 6}, {12, 2}}}}),
            "a=m b=strided c=strided acc=f32 out=i8 beta=any epilogue=x; f16; [8, 6, 4, 1]");
  EXPECT_EQ(key({Matmul{.alpha = 0}, product(8, 16, 32).layouts}),
            "a=unread b=unread c=n acc=f32 out=f32 beta=0; f32; [8, 16, 1, 1]");

  const auto extents = [&](const std::vector<Layout>& layouts) {
    const std::string text = key({Matmul{}, layouts});
    return text.substr(text.find('['));
  };
  EXPECT_EQ(extents({dense({5, 3, 8, 4}), dense({4, 6}), dense({5, 3, 8, 6})}), "[120, 6, 4, 1]")
      << "batches that share b fold into m";
  EXPECT_EQ(extents({dense({8, 4}), dense({4, 6}), {DType::f32, {8, 6}, {1, 8}}}), "[6, 8, 4, 1]")
      << "a column-major c turns the problem";
  EXPECT_EQ(extents({dense({8, 4}), dense({4}), dense({8})}), "[1, 8, 4, 1]")
      << "a vector result is a row";
}

TEST(MatmulCatalog, ModelsChooseByShape) {
  for (const std::string& name : kCpus) {
    SCOPED_TRACE(name);
    const auto choice = [&](const Sample& call) {
      return Analyzed(call, profile(name)).best().name;
    };
    EXPECT_THAT(choice(product(2048, 2048, 2048)), StartsWith("packed_6x"));
    EXPECT_THAT(choice(product(16, 16, 16, false, 4096)), StartsWith("direct"));
    EXPECT_THAT(choice(product(1, 4096, 4096)), StartsWith("stream_1"));
    EXPECT_THAT(choice(product(1, 4096, 4096, true)), StartsWith("dot"));
    EXPECT_EQ(choice(product(1, 50257, 768, true)), "dot_1x8");
    EXPECT_THAT(choice(product(4096, 3, 4096)), StartsWith("dot"));
    EXPECT_THAT(choice(product(32, 50257, 768, true)), EndsWith("_t"));
    EXPECT_THAT(choice(product(16, 16, 1 << 20)), EndsWith("_split"));
    EXPECT_EQ(choice(product(1, 1, 1 << 24)), "dot_1x1_split");
  }
  for (const std::string& name : kGpus) {
    SCOPED_TRACE(name);
    const auto choice = [&](const Sample& call) {
      return Analyzed(call, profile(name)).best().name;
    };
    EXPECT_THAT(choice(product(8192, 8192, 8192)), StartsWith("tiled_128x"));
    EXPECT_EQ(choice(product(32, 32, 32, false, 4096)), "tiled_32x32x16");
    EXPECT_THAT(choice(product(1, 4096, 4096)), StartsWith("stream_1"));
    EXPECT_THAT(choice(product(1, 4096, 4096, true)), StartsWith("dot_1"));
    EXPECT_THAT(choice(product(128, 128, 262144)), EndsWith("_split"));
    EXPECT_EQ(choice(product(2, 2, 2, false, 1 << 20)), "general");
  }
}

TEST(MatmulCatalog, OnlyAPreparedTinyProblemGetsAKernelOfItsOwn) {
  for (const std::string& name : kCpus) {
    SCOPED_TRACE(name);
    const DeviceInfo device = profile(name);
    const Analyzed prepared(product(16, 16, 16), device, /*prepared=*/true);
    EXPECT_EQ(prepared.best().name, "exact");
    EXPECT_THAT(prepared.analysis.problem_key().operation, EndsWith("beta=0 exact"));
    EXPECT_NE(Analysis::normalized(prepared.signature, device).find("exact")->unfit, "");
    EXPECT_NE(Analyzed(product(16, 16, 16), device).analysis.find("exact")->unfit, "");
    EXPECT_NE(Analyzed(product(16, 65, 16), device, true).analysis.find("exact")->unfit, "");
  }
}

TEST(MatmulCatalog, WorkspaceDoesNotGrowWithTheProblem) {
  constexpr Index kMostBytes = Index{16} << 20;  // for two threads, or a GPU
  for (const std::string_view name : {"x86-64-v3", "x86-64-v4", "sm_90"}) {
    const DeviceInfo device = profile(name, 2);
    for (const Index m : {1, 30, 1 << 18}) {
      for (const Index n : {30, 1 << 18}) {
        const Analyzed call(product(m, n, Index{1} << 33), device);
        for (const Candidate* candidate : call.analysis.ranked()) {
          EXPECT_LE(lower(call.analysis, *candidate).scratch_bytes, kMostBytes)
              << name << ", " << candidate->name << ", " << m << " x " << n;
        }
      }
    }
  }
}

TEST(MatmulCatalog, AThousandShapesShareAFewKernels) {
  for (const std::string_view name : {"x86-64-v3", "sm_90"}) {
    const DeviceInfo device = profile(name, 2);
    std::set<std::string> sources;
    for (Index m = 1; m <= 4096; m += 1 + m / 1024 * 40) {
      const Analyzed call(product(m, 768, 768), device);
      for (const Step& step : lower(call.analysis, call.best()).steps) {
        sources.insert(std::get<Launch>(step).source.text);
      }
    }
    EXPECT_LE(sources.size(), 15U) << name;
  }
}

// Vector widths and instruction sets differ where the packed kernel transposes and pairs.
TEST(MatmulCatalog, KernelsCompileForOtherMachines) {
  Context context(Config{});
  const auto compile = [&](const std::string& architecture, const Sample& call, bool all) {
    const Analyzed analyzed(call, profile(architecture));
    for (const Candidate* candidate : analyzed.analysis.ranked()) {
      EXPECT_NO_THROW(plan_checked(context, analyzed.signature, Target(profile(architecture)),
                                   {.pinned = candidate->name}, Goal::compile))
          << architecture << ", " << candidate->name;
      if (!all) break;
    }
  };
  const auto typed = [](Sample call, DType in, DType out) {
    call.layouts[0].dtype = call.layouts[1].dtype = in;
    call.layouts[2].dtype = out;
    return call;
  };
  for (const std::string& name : kCpus) {
    compile(name, typed(product(500, 500, 500, true), DType::i8, DType::i32), false);
    compile(name, typed(product(500, 500, 500), DType::f64, DType::f64), false);
    compile(name, typed(product(3, 500, 500, true), DType::f32, DType::f32), false);
    if (!full()) continue;
    for (const bool by_columns : {false, true}) {
      compile(name, typed(product(1, 70, 5000, by_columns), DType::f16, DType::f16), true);
    }
  }
  for (const std::string& name : kGpus) {
    if (full()) compile(name, typed(product(1, 70, 5000), DType::bf16, DType::bf16), true);
  }
}

TEST(MatmulCatalog, SamplesReachEveryCandidate) {
  for (const std::string_view name : {"x86-64-v2", "x86-64-v4", "aarch64", "sm_75", "sm_90"}) {
    const DeviceInfo device = profile(name, 2);
    std::set<std::string> unreached;
    const Analyzed any(product(1, 1, 1), device);
    for (const Candidate& candidate : any.analysis.candidates()) unreached.insert(candidate.name);
    Random random(1);
    for (int draw = 0; draw < 500 && !unreached.empty(); ++draw) {
      const Analyzed call(matmul_family().sample(device, random), device, /*prepared=*/true);
      for (const Candidate* candidate : call.analysis.ranked()) unreached.erase(candidate->name);
    }
    EXPECT_THAT(unreached, IsEmpty()) << name;
  }
}

TEST(MatmulCatalog, FilledDataSumsExactlyPastTwoToThe24) {
  // Unsigned factors cannot cancel, so only thinning keeps their sum within f32's whole numbers.
  constexpr Index kK = Index{1} << 23;
  std::vector<std::uint8_t> a(kK);
  std::vector<std::uint8_t> b(kK);
  float c = 0;
  const Tensor tensors[] = {view(a.data(), {kK}), view(b.data(), {kK}), view(&c, {})};
  Random random(1);
  matmul_family().fill(OwnedOp(Matmul{}).view(), tensors, random);
  Index sum = 0;
  for (Index i = 0; i < kK; ++i) sum += a[i] * b[i];
  EXPECT_GT(sum, 1 << 16);
  EXPECT_LT(sum, 1 << 23);
}

}  // namespace
}  // namespace accy::test
