// wgmma as Hopper's default: the probes that its kernels are checked on, and the check on gpusim.
#include "jit/backend.hpp"
#include "runtime/tuning/check.hpp"
#include "runtime/tuning/probe.hpp"
#include "tests/gpusim/gpusim.hpp"
#include "tests/harness/harness.hpp"

namespace accy::test {
namespace {

using testing::HasSubstr;

// Large products in every order, with odd sizes, batches, pitches and epilogues.
Sample large_product(Random& random) {
  const DType in = random.pick({DType::f16, DType::bf16, DType::i8});
  const auto size = [&] { return Index{256} << random.between(0, 5) | random.pick({0, 0, 8, 3}); };
  const Index batches = random.pick({1, 1, 1, 3, 48});
  const auto matrix = [&](DType dtype, Index rows, Index columns) {
    const bool by_columns = random.chance(0.4);
    const Index pitch = (by_columns ? rows : columns) + random.pick({0, 0, 0, 64});
    const Index stride =
        dtype == in && random.chance(0.2) ? 0 : pitch * (by_columns ? columns : rows);
    return Layout{
        dtype, {batches, rows, columns}, {stride, by_columns ? 1 : pitch, by_columns ? pitch : 1}};
  };
  const Index m = size();
  const Index n = size();
  const Index k = size();
  const DType out = in == DType::i8 ? DType::i32 : DType::f32;
  Sample call{Matmul{}, {matrix(in, m, k), matrix(in, k, n), matrix(out, m, n)}};
  if (random.chance(0.3)) {
    call.op = Matmul{.alpha = 3, .epilogue = "relu(x + e0)"};
    call.layouts.insert(call.layouts.end() - 1, Layout::row_major(out, {n}));
  }
  return call;
}

TEST(Hopper, EveryLargeProductHasASmallProbeWithTheSameKernel) {
  const DeviceInfo device = describe_architecture("sm_90");
  const auto first_kernel = [](const Candidate& candidate) {
    const Program program = candidate.lower();
    return sources_of(program).front()->text;
  };
  Random random(1);
  int probed = 0;
  for (int draw = 0; draw < 100; ++draw) {
    const Sample call = large_product(random);
    const Signature signature = Signature::of_layouts(find_family(builtin_families(), "matmul"),
                                                      call.op.view(), call.layouts, device);
    const Analysis analysis(signature, device);
    const Candidate& chosen = analysis.predicted_best();
    if (!chosen.needs_check) continue;
    SCOPED_TRACE(to_string(signature));
    const std::optional<Signature> probe = probe_for(analysis, chosen);
    ASSERT_TRUE(probe.has_value());
    EXPECT_LE(probe->operands.back().size() * probe->operands[0].shape[2], 1 << 29);
    EXPECT_TRUE(first_kernel(*Analysis(*probe, device).find(chosen.name)) == first_kernel(chosen));
    ++probed;
  }
  EXPECT_GE(probed, 60);
}

TEST(Hopper, SkinnyAndDeepProductsHaveProbesThatAreNotThin) {
  const DeviceInfo device = describe_architecture("sm_90");
  const auto dense = [](Index rows, Index columns) {
    return Layout::row_major(DType::bf16, {rows, columns});
  };
  for (const auto [m, n, k] : {std::array<Index, 3>{16, 4096, 4096},
                               {4096, 16, 4096},
                               {128, 50257, 768},
                               {128, 128, 262144},
                               {64, 65536, 65536}}) {
    const Signature signature =
        Signature::of_layouts(find_family(builtin_families(), "matmul"), OwnedOp(Matmul{}).view(),
                              std::vector{dense(m, k), dense(k, n), dense(m, n)}, device);
    const Analysis analysis(signature, device);
    int probed = 0;
    for (const Candidate* candidate : analysis.ranked()) {
      if (!candidate->needs_check) continue;
      SCOPED_TRACE(candidate->name + " on " + to_string(signature));
      const std::optional<Signature> probe = probe_for(analysis, *candidate);
      ASSERT_TRUE(probe.has_value());
      EXPECT_GE(std::ranges::min(probe->operands.back().shape), k <= 4096 ? 128 : 16)
          << to_string(*probe);
      ++probed;
    }
    EXPECT_GE(probed, 3);
  }
}

class HopperDefault : public testing::Test {
 public:
  static constexpr Index kSide = 256;

  // With the compiled kernels of the other tests, and no verdict.
  HopperDefault() {
    const std::filesystem::path kernels = *Settings::resolve({}).cache_dir / "kernels";
    std::filesystem::create_directories(kernels);
    std::filesystem::create_directory_symlink(kernels, folder.path() / "kernels");
    config.cache_dir = folder.path();
    config.log_level = LogLevel::info;
    config.log_sink = [this](LogLevel, std::string_view line) { log.append(line) += '\n'; };
  }
  ~HopperDefault() override { gpusimSet("GPUSIM_REGISTERS", "0"); }

  // Of a product that is not run.
  std::string kernel_for(Index side) const {
    const Layout square = Layout::row_major(DType::f16, {side, side});
    Context context(config);
    const Target target(context.backend(device()));
    const Signature signature = Signature::of_layouts(
        context.family("matmul"), OwnedOp(Matmul{}).view(), std::vector(3, square), target.info);
    return plan_checked(context, signature, target, {}, Goal::load).choice.kernel;
  }

  TemporaryFolder folder;
  Config config;
  std::string log;
};

TEST_F(HopperDefault, IsWgmmaAfterOneCheck) {
  EXPECT_EQ(kernel_for(8192), "wgmma_128x256_k4_s4");
  EXPECT_THAT(log, HasSubstr("passed its check on matmul a: f16[256, 256]"));
  log.clear();
  EXPECT_EQ(kernel_for(4096), "wgmma_128x256_k4_s4");
  EXPECT_EQ(log, "");
}

TEST_F(HopperDefault, AKernelThatWouldWaitForRegistersIsNotLoaded) {
  gpusimSet("GPUSIM_REGISTERS", "160");
  // Modules outlive runtimes, so this takes a kernel that no other test loads.
  const Tensor square = view(nullptr, DType::f16, {kSide, kSide}, device());
  expect_error(
      [&] {
        Runtime(config).prepare(Matmul{.alpha = 2}, {square, square, square},
                                {.kernel = "wgmma_128x256_k4_s4"});
      },
      ErrorCode::compile_failed, {"160 registers", "168"});
}

}  // namespace
}  // namespace accy::test
