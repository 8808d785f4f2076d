#include <filesystem>
#include <fstream>
#include <set>

#include "tests/gpusim/tests/harness.hpp"

namespace gpusim {
namespace {

using Mutants = SimTest;

// Only the first barrier guards an access. The second guards a result, and the last never runs.
constexpr const char* kFourBarriers = R"(
  extern "C" __global__ void k(int* out, int never) {
    __shared__ int s[64];
    const int t = threadIdx.x;
    s[t] = t;
    __syncthreads();
    const int value = s[63 - t];
    out[t] += value + __syncthreads_count(t % 2);
    __syncthreads();
    if (never) __threadfence();
  })";

TEST_F(Mutants, AreToldApartAndLeaveTheRealResult) {
  std::string folder = testing::TempDir() + "gpusim-mutants-XXXXXX";
  ASSERT_NE(mkdtemp(folder.data()), nullptr);
  const Array<int> out(std::vector(64, 1000));
  gpusimSet("GPUSIM_MUTANTS", folder.c_str());
  EXPECT_CU(run(load(compile(kFourBarriers)), {1, 64}, out, 0));
  gpusimSet("GPUSIM_MUTANTS", "");

  const std::vector<int> values = out.read();
  for (int t = 0; t < 64; ++t) EXPECT_EQ(values[t], 1000 + 63 - t + 32);
  std::set<std::string> outcomes;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    if (entry.path().extension() != ".log") continue;
    std::ifstream log(entry.path());
    for (std::string site, line, outcome; log >> site >> line && std::getline(log, outcome);) {
      outcomes.insert(site + outcome);
    }
  }
  std::filesystem::remove_all(folder);
  EXPECT_THAT(outcomes, testing::ElementsAre("0 caught shared-memory race", "1 caught wrong result",
                                             "2 survived", "3 unexecuted"));
}

}  // namespace
}  // namespace gpusim
