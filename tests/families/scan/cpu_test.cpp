// The CPU's kernels as other machines would build and run them.
#include "accy/ops/scan.hpp"
#include "runtime/selftest.hpp"
#include "tests/harness/harness.hpp"

namespace accy {
namespace {

// Clang splits or widens vectors to what the host has, so every width runs here.
TEST(CpuScan, IsRightAtOtherVectorWidths) {
  Planner planner{Config{}};
  Target target = planner.backend(cpu());
  const int native = target.info.cpu.vector_bytes;
  for (const int vector_bytes : {16, 32, 64}) {
    if (vector_bytes == native) continue;
    target.info.cpu.vector_bytes = vector_bytes;
    for (const std::string_view family : {"scan", "copy"}) {
      const SelftestOptions options{.runs = test::full() ? 6 : 1, .seed = 2};
      for (const Verdict& verdict : selftest(planner, planner.family(family), target, options)) {
        EXPECT_EQ(verdict.passed, options.runs)
            << vector_bytes << " bytes, " << verdict.kernel << ": " << verdict.failure;
      }
    }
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

}  // namespace
}  // namespace accy
