#include <dlfcn.h>
#include <sched.h>
#include <unistd.h>

#include <thread>

#include "jit/backend.hpp"
#include "support/cores.hpp"
#include "tests/guest/host.hpp"

namespace accy::test {
namespace {

using testing::SizeIs;

// Those that a warm cache needs, so none of the compilers'.
int threads_to_sort(const Config& config) {
  in_child([&] { sort_in_parallel(Runtime(config)); });
  machine.threads_started = 0;
  sort_in_parallel(Runtime(config));
  return 1 + machine.threads_started;
}

int cores_of(pid_t thread) {
  cpu_set_t mask;
  sched_getaffinity(thread, sizeof mask, &mask);
  return CPU_COUNT(&mask);
}

TEST(GuestThreads, AreAsManyAsItWasToldOnALargeMachine) {
  struct Case {
    const char* variable;
    const char* value;
    std::optional<int> setting;
    int threads;
  };
  for (const Case& c : {Case{"ACCY_THREADS", "2", {}, 2},
                        {"OMP_NUM_THREADS", "1", {}, 1},
                        {"OMP_NUM_THREADS", "3,2", {}, 3},
                        {"OMP_THREAD_LIMIT", "2", {}, 2},
                        {"OMP_NUM_THREADS", "1", 5, 5}}) {
    in_child([&] {
      machine.cores = 64;
      setenv(c.variable, c.value, 1);
      const int quota = c.setting || *c.variable == 'A' ? 64 : cgroup_thread_limit().value_or(64);
      EXPECT_EQ(threads_to_sort({.threads = c.setting}), std::min(c.threads, quota))
          << c.variable << "=" << c.value;
    });
  }
}

TEST(GuestThreads, OpenMpsCountOnlyLowersTheDefault) {
  in_child([] {
    const int given = default_thread_count();
    for (const char* value : {"100000", "0", "-1", "many", ""}) {
      setenv("OMP_NUM_THREADS", value, 1);
      EXPECT_EQ(default_thread_count(), given) << value;
    }
  });
}

TEST(GuestThreads, TheResultComesOnThoseThatCanStart) {
  for (const int allowed : {0, 3}) {
    in_child([&] {
      machine.cores = 16;
      machine.threads_left = allowed;
      const Config config{.tune = Tune::blocking, .threads = 16};
      EXPECT_FALSE(open_backend(cpu(), 16)->has_all_units());
      const Runtime runtime(config);
      sort_in_parallel(runtime);
      EXPECT_EQ(machine.threads_started, allowed);
      EXPECT_EQ(runtime.stats().tuned, 0);
    });
  }
}

TEST(GuestThreads, CompilingAndBackgroundTuningNeedNone) {
  in_child([] {
    machine.threads_left = 0;
    const Runtime runtime({.cache_dir = "off", .tune = Tune::background, .threads = 1});
    const std::vector<int> x{1, -2, 300};
    std::vector<int> sums(3);
    std::vector<float> floats(3);
    runtime.run(Scan{}, {view(x.data(), {3}), view(sums.data(), {3})});
    runtime.run(Copy{}, {view(x.data(), {3}), view(floats.data(), {3})});
    runtime.wait_for_tuning();
    EXPECT_THAT(sums, testing::ElementsAre(1, -1, 299));
    EXPECT_THAT(floats, testing::ElementsAre(1, -2, 300));
    EXPECT_GE(runtime.stats().compiled, 2);
  });
}

TEST(GuestThreads, ACancelledOneFinishesItsColdCall) {
  in_child([] {
    static const Runtime runtime({.cache_dir = "off"});
    static float copied = 0;
    const auto start = [](void*) -> void* {
      const int seven = 7;
      pthread_cancel(pthread_self());
      runtime.run(Copy{}, {view(&seven, {}), view(&copied, {})});
      pthread_testcancel();
      return nullptr;
    };
    pthread_t thread{};
    ASSERT_EQ(pthread_create(&thread, nullptr, start, nullptr), 0);
    void* result = nullptr;
    pthread_join(thread, &result);
    EXPECT_EQ(result, PTHREAD_CANCELED);
    EXPECT_EQ(copied, 7);
  });
}

TEST(GuestThreads, ManyCallersShareThePool) {
  in_child([] {
    machine.cores = 8;
    const Runtime runtime({.threads = 8});
    {
      std::vector<std::jthread> callers(4);
      for (std::jthread& caller : callers)
        caller = std::jthread([&] { sort_in_parallel(runtime); });
    }
    EXPECT_LE(workers().size(), 7);
  });
}

TEST(GuestThreads, HaveTheProcesssCoresThoughOpenMpPinnedItsMainThread) {
  const int cores = cores_of(0);
  if (cores < 2) GTEST_SKIP() << "needs two cores";
  in_child([&] {
    const int given = default_thread_count();
    setenv("OMP_PROC_BIND", "true", 1);
    ASSERT_NE(dlopen("libgomp.so.1", RTLD_NOW | RTLD_LOCAL), nullptr);
    ASSERT_EQ(cores_of(0), 1);
    EXPECT_EQ(default_thread_count(), given);
    sort_in_parallel(Runtime({.threads = 2}));
    while (workers().empty() || cores_of(workers().front()) != cores) std::this_thread::yield();
    EXPECT_THAT(workers(), SizeIs(1));
    EXPECT_EQ(cores_of(0), 1);
  });
}

// Otherwise a process whose main thread calls pthread_exit would never end.
TEST(GuestThreads, LeaveAfterTheirLastCaller) {
  in_child([] {
    machine.cores = 4;
    // This copy of accy is loaded by that thread, so no other counts as its caller.
    std::jthread([] {
      setenv("ACCY_THREADS", "4", 1);
      ASSERT_NE(dlopen(PLUGIN, RTLD_NOW), nullptr) << dlerror();
      while (workers().size() != 3) std::this_thread::yield();
    }).join();
    while (!workers().empty()) std::this_thread::yield();
  });
}

TEST(GuestThreads, AStaticConstructorUnderDlopenMayCompileAndCompute) {
  struct Case {
    const char* tune;
    const char* rival;
    const char* threads = "4";
  };
  for (const Case& c : {Case{"off", nullptr},
                        {"background", nullptr},
                        {"off", "cpu"},
                        {"off", "cuda"},
                        // On one thread, the rival needs the loader only once it is tuning.
                        {"blocking", "cpu", "1"}}) {
    in_child([&] {
      machine.cores = 4;
      setenv("ACCY_THREADS", c.threads, 1);
      setenv("ACCY_CACHE_DIR", "off", 1);
      setenv("ACCY_TUNE", c.tune, 1);
      if (c.rival != nullptr) setenv("PLUGIN_RIVAL", c.rival, 1);
      void* plugin = dlopen(PLUGIN, RTLD_LAZY);
      ASSERT_NE(plugin, nullptr) << dlerror();
      EXPECT_EQ(*static_cast<float*>(dlsym(plugin, "plugin_total")), 1 << 20);
    });
  }
}

}  // namespace
}  // namespace accy::test
