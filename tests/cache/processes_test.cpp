// The cache as applications meet it. This process never uses accy: each run is a child of its own.
#include <fcntl.h>
#include <linux/capability.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <deque>

#include "cache/store.hpp"
#include "tests/cache/folder_fixture.hpp"

// As on some network file systems, nothing in this program can take a lock on a file.
extern "C" int flock(int /*fd*/, int /*operation*/) noexcept {
  errno = ENOLCK;
  return -1;
}

static bool dies_at_rename = false;

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's names are reserved
extern "C" int rename(const char* from, const char* to) noexcept {
  if (dies_at_rename) std::raise(SIGKILL);
  return renameat(AT_FDCWD, from, AT_FDCWD, to);
}

namespace accy::test {
namespace {

using testing::IsEmpty;
using testing::SizeIs;

struct Outcome {
  bool right = false;
  bool opened_a_compiler = false;
  Stats stats;
  int warnings = 0;
  int signal = 0;  // that ended it
};

// A process that runs two kernels, after `prepare` has changed its settings or its surroundings.
class Application {
 public:
  using Prepare = std::function<void(Config&)>;
  static constexpr int kKernels = 2;

  Application(const fs::path& cache, const Prepare& prepare)
      : outcome_(new(mmap(nullptr, sizeof(Outcome), PROT_READ | PROT_WRITE,
                          MAP_SHARED | MAP_ANONYMOUS, -1, 0)) Outcome),
        process_(fork()) {
    if (process_ != 0) return;
    prctl(PR_SET_DUMPABLE, 0);
    Config config{.cache_dir = cache, .log_level = LogLevel::warn};
    config.log_sink = [this](LogLevel, std::string_view) { ++outcome_->warnings; };
    stats();  // the default runtime, which moves the test's data, reads its settings first
    if (prepare) prepare(config);
    EXPECT_NO_THROW(work(Runtime(config)));
    std::fflush(stdout);
    _exit(0);
  }
  Application(const Application&) = delete;
  Application& operator=(const Application&) = delete;
  ~Application() { munmap(outcome_, sizeof(Outcome)); }

  Outcome wait() const {
    int status = 0;
    EXPECT_EQ(waitpid(process_, &status, 0), process_);
    outcome_->signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    return *outcome_;
  }

 private:
  void work(const Runtime& runtime) {
    const Array<int> x({1, -2, 300});
    const auto floats = Array<float>::filled({3}, 0);
    const auto bytes = Array<std::uint8_t>::filled({3}, 0);
    runtime.run(Copy{}, {x, floats});
    runtime.run(Copy{}, {x, bytes});
    outcome_->right = floats.values() == std::vector<float>{1, -2, 300} &&
                      bytes.values() == std::vector<std::uint8_t>{1, 254, 44};
    outcome_->stats = runtime.stats();
    const std::string maps = contents("/proc/self/maps");
    outcome_->opened_a_compiler = maps.find("libnvrtc") != std::string::npos ||
                                  maps.find("libaccy_cpu_compiler") != std::string::npos;
  }

  Outcome* outcome_;
  pid_t process_;
};

void limit_file_size(rlim_t bytes) {
  const rlimit limit{bytes, bytes};
  setrlimit(RLIMIT_FSIZE, &limit);
}

class CacheInUse : public testing::Test {
 protected:
  Outcome run(const Application::Prepare& prepare = {}) const {
    return Application(cache, prepare).wait();
  }

  void expect_run(int compiled, int warnings, const Application::Prepare& prepare = {}) const {
    const Outcome outcome = run(prepare);
    EXPECT_TRUE(outcome.right);
    EXPECT_EQ(outcome.stats.compiled, compiled);
    EXPECT_EQ(outcome.stats.cache_hits, Application::kKernels - compiled);
    EXPECT_EQ(outcome.opened_a_compiler, compiled != 0);
    EXPECT_EQ(outcome.warnings, warnings);
  }

  void expect_one_valid_entry_per_kernel() const {
    const Store store(cache, 0, Log());
    EXPECT_THAT(files_below(cache), SizeIs(Application::kKernels));
    EXPECT_THAT(store.binaries(), SizeIs(Application::kKernels));
    EXPECT_THAT(store.damaged_binaries(), IsEmpty());
  }

  TemporaryFolder temporary;
  fs::path cache = temporary.path() / "cache";
};

TEST_F(CacheInUse, SixteenProcessesStartOnAnEmptyOne) {
  std::deque<Application> applications;
  for (int i = 0; i < 16; ++i) applications.emplace_back(cache, nullptr);
  for (const Application& application : applications) {
    const Outcome outcome = application.wait();
    EXPECT_TRUE(outcome.right);
    EXPECT_EQ(outcome.warnings, 0);
  }
  expect_one_valid_entry_per_kernel();
  expect_run(0, 0);
}

TEST_F(CacheInUse, AProcessIsKilledWhileCompiling) {
  // No compiler starts and finishes two kernels in this much processor time.
  const auto die_soon = [](Config&) {
    const itimerval timer{.it_interval = {}, .it_value = {.tv_sec = 0, .tv_usec = 5000}};
    setitimer(ITIMER_PROF, &timer, nullptr);
  };
  ASSERT_EQ(run(die_soon).signal, SIGPROF);
  EXPECT_TRUE(run().right);
  expect_run(0, 0);
}

TEST_F(CacheInUse, AProcessIsKilledWhileWriting) {
  ASSERT_EQ(run([](Config&) { dies_at_rename = true; }).signal, SIGKILL);
  const fs::path leftover = files_below(cache).at(0);
  expect_run(2, 0);
  // So young, it might have been a live writer's.
  ASSERT_TRUE(fs::exists(leftover));

  make_a_day_old(leftover);
  fs::remove(files_below(cache).back());
  expect_run(1, 0);
  expect_one_valid_entry_per_kernel();
}

TEST_F(CacheInUse, ADamagedEntryIsRecompiledAndReplaced) {
  expect_run(2, 0);
  const fs::path file = files_below(cache).at(0);
  const std::string whole = contents(file);
  std::string flipped = whole;
  flipped[whole.size() / 2] ^= 1;
  for (const std::string& damaged : {std::string(), whole.substr(0, whole.size() / 2), flipped}) {
    write_file(file, damaged);
    expect_run(1, 0);
    expect_one_valid_entry_per_kernel();
  }
  expect_run(0, 0);
}

TEST_F(CacheInUse, NoHome) {
  expect_run(2, 1, [](Config& config) {
    config.cache_dir.reset();
    for (const char* name : {"ACCY_CACHE_DIR", "XDG_CACHE_HOME", "HOME"}) unsetenv(name);
  });
}

TEST_F(CacheInUse, AReadOnlyFolderServesWhatItHas) {
  expect_run(2, 0);
  const auto obey_permissions = [](Config&) {
    __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
    __user_cap_data_struct no_capabilities[_LINUX_CAPABILITY_U32S_3]{};
    EXPECT_EQ(syscall(SYS_capset, &header, no_capabilities), 0);
  };
  const auto expect_read_only_run = [&](int compiled, int warnings) {
    fs::permissions(cache / "kernels", fs::perms::owner_write, fs::perm_options::remove);
    expect_run(compiled, warnings, obey_permissions);
    fs::permissions(cache / "kernels", fs::perms::owner_all);
  };
  expect_read_only_run(0, 0);
  for (const fs::path& file : files_below(cache)) fs::remove(file);
  expect_read_only_run(2, 1);
  EXPECT_THAT(files_below(cache), IsEmpty());
}

TEST_F(CacheInUse, AWritePassesTheLimitOnFileSizes) {
  expect_run(2, 1, [](Config&) { limit_file_size(200); });
  EXPECT_THAT(files_below(cache), IsEmpty());
}

TEST_F(CacheInUse, AWorldWritableFolderIsNotLoadedFrom) {
  expect_run(2, 0);
  fs::permissions(cache, fs::perms::all);
  expect_run(2, 1);
}

TEST_F(CacheInUse, TheConfiguredCapHolds) {
  expect_run(2, 0);
  const std::uintmax_t cap = bytes_below(cache) - 1;
  fs::remove_all(cache);
  expect_run(2, 0, [cap](Config& config) { config.cache_max = cap; });
  EXPECT_THAT(files_below(cache), SizeIs(1));
}

}  // namespace
}  // namespace accy::test
