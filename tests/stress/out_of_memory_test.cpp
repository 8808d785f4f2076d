// Fails each allocation of a scenario in turn; unless the run is full, a sample of them. The call
// must succeed or throw out_of_memory, and then the same objects must give the right result.
//
// Left out are the allocations of the compilers, the CPU's linker, the driver, the loader, and
// libstdc++'s std::filesystem, none of which survives their failure.
#include <dlfcn.h>
#include <execinfo.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "runtime/dispatch/dispatcher.hpp"
#include "runtime/tuning/online.hpp"
#include "tests/harness/harness.hpp"
#include "tests/stress/quick_compiler.hpp"

namespace {

// Over all threads. The allocation that takes this to 0 fails.
std::atomic<long> countdown = 0;
std::atomic<bool> one_has_failed = false;

bool is_another_librarys() {
  void* frames[128];
  for (int depth = backtrace(frames, std::size(frames)); depth-- > 0;) {
    Dl_info info{};
    if (dladdr(frames[depth], &info) == 0) continue;
    if (info.dli_sname != nullptr && std::strstr(info.dli_sname, "_ZNSt10filesystem")) return true;
    for (const char* name : {"libaccy_cpu_", "libtbb", "libnvrtc", "libcuda.so", "ld-linux"}) {
      if (std::strstr(info.dli_fname, name) != nullptr) return true;
    }
  }
  return false;
}

bool should_fail() {
  if (countdown <= 0) return false;
  if (--countdown != 0 || is_another_librarys()) return false;
  one_has_failed = true;
  errno = ENOMEM;
  return true;
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's names are reserved
#pragma GCC visibility push(default)
extern "C" {
void* __libc_malloc(std::size_t bytes);
void* __libc_memalign(std::size_t alignment, std::size_t bytes);

void* malloc(std::size_t bytes) noexcept { return should_fail() ? nullptr : __libc_malloc(bytes); }
void* aligned_alloc(std::size_t alignment, std::size_t bytes) noexcept {
  return should_fail() ? nullptr : __libc_memalign(alignment, bytes);
}
}
#pragma GCC visibility pop
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

namespace accy::test {
namespace {

// What became of the Nth allocation.
enum class Fate { never_made, left_out, absorbed, reported, mishandled };

// `call` itself allocates nothing.
template <class Call>
Fate fail_nth(long nth, Call call) {
  void* frame = nullptr;
  backtrace(&frame, 1);  // which loads the unwinder
  one_has_failed = false;
  countdown = nth;
  try {
    call();
    if (countdown.exchange(0) > 0) return Fate::never_made;
    return one_has_failed ? Fate::absorbed : Fate::left_out;
  } catch (const std::exception& exception) {
    countdown = 0;
    const auto* error = dynamic_cast<const Error*>(&exception);
    if (error != nullptr && error->code() == ErrorCode::out_of_memory) return Fate::reported;
    ADD_FAILURE() << "allocation " << nth << ": " << exception.what();
    return Fate::mishandled;
  }
}

// A sample's gaps grow, so that it reaches the end of any scenario in about that many trials.
void for_each_allocation(int sample, const std::function<Fate(long)>& trial) {
  std::map<Fate, int> fates;
  Random random(1);
  for (long nth = 1; fates[Fate::never_made] == 0 && !testing::Test::HasFailure();) {
    SCOPED_TRACE(nth);
    ++fates[trial(nth)];
    nth += full() ? 1 : random.between(1, 1 + 10 * nth / sample);
  }
  std::printf("%d reported, %d absorbed, %d left out\n", fates[Fate::reported],
              fates[Fate::absorbed], fates[Fate::left_out]);
  EXPECT_GT(fates[Fate::reported], 0);
}

// First, while this process has not used accy: each trial is in a child of its own.
TEST(OutOfMemory, InTheFirstUseOfAProcess) {
  const auto in_child = [](long nth) {
    const pid_t child = fork();
    if (child == 0) {
      const std::vector<int> values{1, 2, 3};
      std::vector<int> back(3);
      const auto use = [&] {
        const Buffer buffer = empty(DType::i32, {3}, device());
        stats();
        synchronize(device());
        if (device() == cpu()) return void(std::ranges::copy(values, back.begin()));
        copy(view(values.data(), {3}), buffer);
        copy(buffer, view(back.data(), {3}));
      };
      const Fate fate = fail_nth(nth, use);
      EXPECT_NO_THROW(use());
      EXPECT_EQ(back, values);
      std::fflush(stdout);
      _exit(static_cast<int>(HasFailure() ? Fate::mishandled : fate));
    }
    int status = -1;
    waitpid(child, &status, 0);
    EXPECT_TRUE(WIFEXITED(status) && Fate(WEXITSTATUS(status)) != Fate::mishandled) << status;
    return Fate(WEXITSTATUS(status));
  };
  for_each_allocation(100, in_child);
}

class OutOfMemoryInACall : public testing::Test {
 protected:
  // Through the public interface, with the kernels in the cache.
  template <Operation Op>
  void try_call(const Op& op, const std::vector<Tensor>& tensors,
                const std::vector<int>& expected) {
    Runtime(config).run(op, tensors);
    for_each_allocation(30, [&](long nth) {
      const Runtime runtime(config);
      const Fate fate = fail_nth(nth, [&] { runtime.run(op, tensors); });
      expect_result([&] { runtime.run(op, tensors); }, expected);
      return fate;
    });
  }

  // On an empty cache, with all that a runtime can be asked to do beside the call.
  void try_first_call(Tune tune) {
    QuickCompiler compiler(device());
    const OwnedOp op = Map{"e0 + 1"};
    const std::vector<Tensor> tensors{x, out};
    config.tune = tune;
    config.tune_budget = 1e-6;
    const std::filesystem::path cache = folder.path() / "cache";
    // A result is stored with nlohmann/json, whose destructors allocate.
    config.cache_dir = tune == Tune::off ? cache : "off";
    config.record = folder.path() / "cache.txt";
    config.log_level = LogLevel::debug;
    const auto trial = [&](long nth) {
      std::filesystem::remove_all(cache);
      std::filesystem::remove(*config.record);
      detail::Dispatcher runtime(config,
                                 {.compiler = [&](Device::Kind) -> Compiler& { return compiler; }});
      const auto call = [&] {
        runtime.run(op.view(), tensors, {});
        wait_for_tuning(runtime.context());
      };
      const Fate fate = fail_nth(nth, call);
      expect_result(call, {5, 2, 4, 3});
      return fate;
    };
    trial(0);
    for_each_allocation(tune == Tune::background ? 5 : 30, trial);
  }

  void expect_result(const std::function<void()>& call, const std::vector<int>& expected) const {
    const std::vector<int> zeros(4);
    copy(view(zeros.data(), {2, 2}), out);
    EXPECT_NO_THROW(call());
    EXPECT_EQ(out.values(), expected);
  }

  const Array<int> x{{4, 1, 3, 2}, {2, 2}};
  const Array<int> out = Array<int>::filled({2, 2}, 0);
  TemporaryFolder folder;
  Config config{.threads = 1, .log_sink = [](LogLevel, std::string_view) {}};
};

TEST_F(OutOfMemoryInACall, OfScan) { try_call(Scan{}, {x, out}, {4, 5, 3, 5}); }
TEST_F(OutOfMemoryInACall, OfSort) { try_call(Sort{}, {x, out}, {1, 4, 2, 3}); }
TEST_F(OutOfMemoryInACall, OfEinsumAndItsMatmul) {
  try_call(Einsum{"ij,jk->ik"}, {x, x, out}, {19, 6, 18, 7});
}

TEST_F(OutOfMemoryInACall, ThatCompilesAndRecords) { try_first_call(Tune::off); }
TEST_F(OutOfMemoryInACall, ThatTunes) { try_first_call(Tune::blocking); }
TEST_F(OutOfMemoryInACall, ThatTunesInTheBackground) { try_first_call(Tune::background); }

TEST_F(OutOfMemoryInACall, ThatReadsATableAndPreparesAPinnedPlan) {
  const Map op{"e0 + 1"};
  config.cache_dir = folder.path() / "ends in a slash/";
  config.tables = {folder.path() / "table.aqt"};
  write_table(config.tables[0], {{TuningKey{.extents = {1}}, Record{"another_devices"}}});
  Runtime(config).prepare(op, {x, out});
  for_each_allocation(100, [&](long nth) {
    const auto call = [&] {
      const ScopedPin pin("sort", "a_name_too_long_for_a_small_string");
      const Plan plan = Runtime(config).prepare(op, {x, out});
      plan.explain();
      plan.run({x, out});
    };
    const Fate fate = fail_nth(nth, call);
    expect_result(call, {5, 2, 4, 3});
    return fate;
  });
}

}  // namespace
}  // namespace accy::test
