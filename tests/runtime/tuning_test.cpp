// Online tuning of real ops, on the real back ends.
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <numeric>

#include "tests/harness/harness.hpp"

namespace accy::test {
namespace {

class RealTuning : public testing::Test {
 protected:
  // With the kernels of other tests, and tuning results of its own.
  RealTuning() {
    const char* shared = std::getenv("ACCY_CACHE_DIR");
    if (shared == nullptr) return;
    const std::filesystem::path kernels = std::filesystem::absolute(shared) / "kernels";
    std::filesystem::create_directories(kernels);
    std::filesystem::create_directory_symlink(kernels, folder.path() / "kernels");
  }

  TemporaryFolder folder;
  std::string warnings;
  Config config{.cache_dir = folder.path(),
                .tune = Tune::blocking,
                .tune_budget = 0.01,
                .log_sink = [this](LogLevel, std::string_view text) { warnings += text; }};
};

// It comes first, so that all the calls that the parent has made are pinned ones.
TEST_F(RealTuning, AForkedChildThatHasLostItsThreadsTunesNothing) {
  if (device() != cpu()) GTEST_SKIP() << "a child cannot use its parent's driver";
  config.threads = 2;
  std::vector<int> values(100, 1);
  const Tensor x = view(values.data(), {100});
  const Runtime runtime(config);
  runtime.run(Scan{}, {x, x}, {.kernel = "general"});
  const pid_t child = fork();
  if (child == 0) {
    runtime.run(Scan{}, {x, x});
    _exit(runtime.stats().tuned == 0 ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

TEST_F(RealTuning, AMatmulThatReadsItsOutputAddsToItOnce) {
  // The simulator is slow.
  const Index n = device() == cpu() || full() ? 256 : 16;
  const auto ones = Array<float>::filled({n, n}, 1);
  const auto c = Array<float>::filled({n, n}, 1);
  const Runtime runtime(config);
  runtime.run(Matmul{.beta = 1}, {ones, ones, c});
  EXPECT_THAT(c.values(), testing::Each(n + 1));
  EXPECT_EQ(runtime.stats().tuned, 1);
  EXPECT_EQ(warnings, "");
}

TEST_F(RealTuning, AScanInPlaceScansOnce) {
  const auto x = Array<int>::filled({100}, 1);
  const Runtime runtime(config);
  runtime.run(Scan{}, {x, x});
  std::vector<int> expected(100);
  std::iota(expected.begin(), expected.end(), 1);
  EXPECT_EQ(x.values(), expected);
  EXPECT_EQ(runtime.stats().tuned, 1);
  EXPECT_EQ(warnings, "");
}

}  // namespace
}  // namespace accy::test
