#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>

#include "runtime/compile/bundle.hpp"
#include "support/file.hpp"
#include "tests/guest/host.hpp"

namespace accy::test {
namespace {

void limit_file_sizes(rlim_t bytes) {
  rlimit limit{};
  getrlimit(RLIMIT_FSIZE, &limit);
  limit.rlim_cur = std::min(bytes, limit.rlim_max);
  setrlimit(RLIMIT_FSIZE, &limit);
}

// Of that many elements, which makes the call distinct.
bool copies(const Runtime& runtime, Index count) {
  const std::vector<int> from(count, 7);
  std::vector<int> to(count);
  runtime.run(Copy{}, {view(from.data(), {count}), view(to.data(), {count})});
  return from == to;
}

TEST(GuestFiles, ARecordingStopsAtAWholeLineBeforeTheLimitOnFileSizes) {
  const TemporaryFolder folder;
  const auto calls = folder.path() / "calls.txt";
  in_child([&] {
    int warnings = 0;
    const Runtime runtime({.cache_dir = "off",
                           .record = calls,
                           .log_sink = [&](LogLevel, std::string_view) { ++warnings; }});
    limit_file_sizes(200);
    int right = 0;
    // Nearer sizes would share a line.
    for (Index count = 3; count < 200'000; count *= 3) right += copies(runtime, count);
    limit_file_sizes(RLIM_INFINITY);
    EXPECT_EQ(right, 11);
    EXPECT_EQ(warnings, 1);
  });
  EXPECT_THAT(read_file(calls, 200), testing::EndsWith("\n"));
}

TEST(GuestFiles, ALogThatCannotBeWrittenRaisesNoSignal) {
  const TemporaryFolder folder;
  in_child([&] {
    const Runtime runtime({.log_level = LogLevel::debug});
    int ends[2];
    ASSERT_EQ(pipe(ends), 0);
    close(ends[0]);
    dup2(ends[1], STDERR_FILENO);
    EXPECT_TRUE(copies(runtime, 100));
    dup2(creat((folder.path() / "log").c_str(), 0600), STDERR_FILENO);
    limit_file_sizes(0);
    const bool right = copies(runtime, 101);
    limit_file_sizes(RLIM_INFINITY);
    EXPECT_TRUE(right);
    sigset_t blocked;
    pthread_sigmask(SIG_BLOCK, nullptr, &blocked);
    EXPECT_FALSE(sigismember(&blocked, SIGXFSZ));
  });
}

TEST(GuestFiles, ABundleThatAnybodyMayChangeIsRefused) {
  const TemporaryFolder folder;
  const auto bundle = folder.path() / "app.bundle";
  write_file(bundle, serialize_bundle({.version = std::string(accy_version())}));
  in_child([&] {
    const auto start = [&] { const Runtime runtime({.bundles = {bundle}}); };
    std::filesystem::permissions(bundle, std::filesystem::perms(0664));
    start();
    std::filesystem::permissions(bundle, std::filesystem::perms(0666));
    expect_refusal(start, {"app.bundle", "world-writable"});
  });
}

TEST(GuestMemory, ABanOnExecutableMemoryIsNamed) {
  constexpr int kSetMdwe = 65;
  constexpr int kGetMdwe = 66;
  constexpr int kRefuseExecGain = 1;
  if (prctl(kGetMdwe, 0, 0, 0, 0) < 0) GTEST_SKIP() << "needs Linux 6.3";
  in_child([] {
    ASSERT_EQ(prctl(kSetMdwe, kRefuseExecGain, 0, 0, 0), 0);
    expect_error([] { copies(Runtime(), 100); }, ErrorCode::unavailable,
                 {"executable memory", "PR_SET_MDWE"});
  });
}

}  // namespace
}  // namespace accy::test
