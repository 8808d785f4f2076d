// A build that had no CUDA headers.
#include "jit/backend.hpp"
#include "tests/harness/harness.hpp"

namespace accy::test {
namespace {

TEST(WithoutCuda, EveryUseOfTheDeviceSaysThatItIsMissing) {
  const Tensor x = view(nullptr, DType::f32, {4}, cuda());
  const std::function<void()> uses[] = {
      [] { empty(DType::f32, {4}, cuda()); }, [&] { prepare(Scan{}, {x, x}); },
      [] { synchronize(cuda()); }, [] { describe_architecture("sm_90"); }};
  for (const auto& use : uses) {
    expect_error(use, ErrorCode::unavailable, {"the cuda device is missing", "ACCY_WITH_CUDA"});
  }
}

TEST(WithoutCuda, OnlyTheCpuIsListed) {
  EXPECT_EQ(available_devices(), std::vector{cpu()});
  EXPECT_FALSE(dependencies().back().found);
  expect_refusal([] { describe_architecture("z80"); }, {"the known ones are x86-64"});
}

}  // namespace
}  // namespace accy::test
