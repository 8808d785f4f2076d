// 16 processes share a cache that is too small for their kernels, tune, record their calls, and are
// killed at random.
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "runtime/dispatch/dispatcher.hpp"
#include "runtime/workload/text.hpp"
#include "support/file.hpp"
#include "tests/harness/harness.hpp"
#include "tests/stress/quick_compiler.hpp"

namespace accy::test {
namespace {

constexpr int kProcesses = 16;
constexpr int kAddends = 4;
// Too far apart to share a tuning.
constexpr Index kLengths[] = {8, 24, 72, 216, 648, 1944, 5832};
constexpr int kCalls = kAddends * std::size(kLengths);

// In memory that all the processes share.
struct Tally {
  std::atomic<int> calls, wrong, warnings, compiled, cache_hits;
  std::atomic<bool> done[kCalls];
};

class Crowd : public testing::Test {
 protected:
  ~Crowd() override { munmap(&tally, sizeof tally); }

  // In a new runtime, which has only the cache to go by.
  Stats make_call(int call, bool really_compile = false) {
    Platform platform;
    if (!really_compile) platform.compiler = [&](Device::Kind) -> Compiler& { return compiler; };
    detail::Dispatcher runtime(config, platform);
    const Index length = kLengths[call / kAddends];
    const int addend = call % kAddends;
    const std::vector<int> x(length, 40);
    std::vector<int> out(length);
    const std::string expression = formatted("e0 + {}", addend);
    runtime.run(OwnedOp(Map{expression}).view(),
                std::vector{view(x.data(), {length}), view(out.data(), {length})}, {});
    tally.wrong += out == std::vector(length, 40 + addend) ? 0 : 1;
    return runtime.context().stats();
  }

  pid_t start_worker(Random& random) {
    Random own(random.bits());
    const pid_t worker = fork();
    if (worker != 0) return worker;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    const bool really_compile = full() && own.chance(0.02);
    try {
      while (true) {
        const int call = own.between(0, kCalls - 1);
        const Stats stats = make_call(call, really_compile);
        tally.done[call] = true;
        tally.compiled += stats.compiled;
        tally.cache_hits += stats.cache_hits;
        ++tally.calls;
      }
    } catch (const std::exception& error) {
      std::fprintf(stderr, "%s\n", error.what());
      _exit(1);
    }
  }

  static void kill_worker(pid_t worker) {
    int status = 0;
    kill(worker, SIGKILL);
    ASSERT_EQ(waitpid(worker, &status, 0), worker);
    EXPECT_TRUE(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL) << "it ended with " << status;
  }

  Tally& tally =
      *new (mmap(nullptr, sizeof(Tally), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0))
          Tally{};
  TemporaryFolder folder;
  QuickCompiler compiler{cpu()};
  // A forked child tunes only if it has one thread anyway.
  Config config{.tune = Tune::blocking, .tune_budget = 1e-4, .threads = 1};
};

TEST_F(Crowd, SharesASmallCacheWhileBeingKilledAndLosesNothing) {
  // Alone first, to learn the kernels and their sizes.
  config.cache_dir = folder.path() / "alone";
  std::uint64_t tunings = 0;
  for (int call = 0; call < kCalls; ++call) tunings += make_call(call).tuned;
  ASSERT_GE(tunings, std::size(kLengths));
  std::uint64_t bytes = 0;
  for (const auto& product : Store(config.cache_dir, 0, Log()).binaries()) bytes += product.bytes;

  config.cache_dir = folder.path() / "shared";
  config.cache_max = bytes / 4;
  config.record = folder.path() / "calls.txt";
  config.log_sink = [&](LogLevel, std::string_view message) {
    std::fputs(formatted("{}\n", message).c_str(), stderr);
    ++tally.warnings;
  };
  Random random(1);
  std::vector<pid_t> workers(kProcesses);
  for (pid_t& worker : workers) worker = start_worker(random);
  const int least = full() ? 3000 : 100;
  int kills = 0;
  for (; (kills < least || tally.calls < 5 * least) && !HasFailure(); ++kills) {
    std::this_thread::sleep_for(std::chrono::microseconds(random.between(0, 10'000)));
    // On a busy machine, the killing would otherwise outrun the work.
    for (int wait = 0; wait < 100 && tally.calls < 5 * kills; ++wait) usleep(5000);
    pid_t& victim = workers[random.between(0, kProcesses - 1)];
    kill_worker(victim);
    victim = start_worker(random);
  }
  for (const pid_t worker : workers) kill_worker(worker);
  std::printf("%d kills, %d calls, %d compiles, %d cache hits\n", kills, tally.calls.load(),
              tally.compiled.load(), tally.cache_hits.load());
  EXPECT_GT(tally.compiled, least) << "kernels were evicted";
  EXPECT_GT(tally.cache_hits, least);

  const Store store(config.cache_dir, 0, Log());
  EXPECT_THAT(store.damaged_binaries(), testing::IsEmpty());
  const std::string recorded = read_file(*config.record, kMaxWorkloadBytes);
  for (int call = 0; call < kCalls; ++call) {
    ASSERT_TRUE(tally.done[call]);
    EXPECT_EQ(make_call(call).tuned, 0) << "a tuning was lost";
  }
  EXPECT_EQ(read_file(*config.record, kMaxWorkloadBytes), recorded) << "a line was lost";
  EXPECT_EQ(std::ranges::count(recorded, '\n'), kCalls) << recorded;

  // A killed writer may not have evicted, but the next one does.
  ++compiler.edition;
  make_call(0);
  bytes = 0;
  for (const auto& product : store.binaries()) bytes += product.bytes;
  EXPECT_LE(bytes, *config.cache_max);
  EXPECT_EQ(tally.wrong, 0);
  EXPECT_EQ(tally.warnings, 0);
}

}  // namespace
}  // namespace accy::test
