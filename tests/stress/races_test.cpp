// races_test cpu|cuda. Under ThreadSanitizer, 16 threads mix cold and warm calls with background
// tuning, on an empty cache: scans in every way that a call can be made, and then every op of the
// registry. A race or a wrong result fails it.
#include <unistd.h>

#include <atomic>
#include <barrier>
#include <cstdio>
#include <cstdlib>
#include <thread>

#include "accy/accy.hpp"
#include "jit/backend.hpp"
#include "tests/stress/sample_call.hpp"

namespace accy {

namespace {

constexpr int kThreads = 16;

void require(bool right, std::string_view what) {
  if (right) return;
  std::fputs(formatted("wrong: {}\n", what).c_str(), stderr);
  std::_Exit(1);
}

template <class T, class Call>
void scan_and_check(Device device, Index length, Call call) {
  std::vector<T> values(length, 3);
  const Buffer x = empty(dtype_of<T>, {length}, device);
  copy(view(values.data(), {length}), x);
  call(x);
  copy(x, view(values.data(), {length}));
  for (Index i = 0; i < length; ++i) require(values[i] == 3 * (i + 1), "a running sum");
}

template <class Work>
void on_every_thread(Work work) {
  std::vector<std::jthread> threads;
  threads.reserve(kThreads);
  for (int i = 0; i < kThreads; ++i) threads.emplace_back(work, i);
}

class Crowd {
 public:
  Crowd(Device device, const std::filesystem::path& folder)
      : device_(device),
        config_{.cache_dir = folder / "cache",
                .tune = Tune::background,
                .tune_budget = 0.01,
                .record = folder / "calls.txt",
                .log_level = LogLevel::debug,
                .log_sink = [this](LogLevel level, std::string_view text) { hear(level, text); }},
        runtime_(config_),
        plan_(runtime_.prepare(Scan{}, {view(nullptr, DType::i32, {kPlanned}, device),
                                        view(nullptr, DType::i32, {kPlanned}, device)})) {
    config_.log_sink = {};
    config_.log_level = LogLevel::warn;
  }

  // The calls go on until the tuner has finished a key, so that they meet its swaps.
  void work(int thread, int calls) {
    Random random(thread);
    for (int call = 0; call < calls || runtime_.stats().tuned == 0; ++call) {
      step(random);
      if (call >= calls) std::this_thread::sleep_for(std::chrono::milliseconds(200));
      if (call == calls / 2 && thread == 0) runtime_.wait_for_tuning();
    }
  }

  void finish() {
    runtime_.wait_for_tuning();
    const Stats stats = runtime_.stats();
    std::printf("%d calls, %lu plans, %lu compiles, %lu tunings, %d messages\n", calls_.load(),
                stats.planned, stats.compiled, stats.tuned, messages_);
    require(stats.compiled > 1 && stats.planned > kThreads && stats.tuned > 0, "too little done");
  }

 private:
  static constexpr Index kPlanned = 80;

  void step(Random& random) {
    ++calls_;
    const auto run = [&](const Buffer& x) { runtime_.run(Scan{}, {x, x}); };
    const Index any_length = random.between(65, 128);
    switch (random.between(0, 9)) {
      case 0: return scan_and_check<int>(device_, any_length, run);
      case 1: return scan_and_check<std::int64_t>(device_, any_length, run);
      case 2:
        return scan_and_check<int>(device_, kPlanned, [&](const Buffer& x) { plan_.run({x, x}); });
      case 3:
        return scan_and_check<int>(device_, any_length, [&](const Buffer& x) {
          runtime_.prepare(Scan{}, {x, x}).run({x, x});
        });
      case 4:
        // Its end cancels its tuning, wherever that has got to.
        return scan_and_check<int>(device_, random.pick({100, 300}),
                                   [&](const Buffer& x) { Runtime(config_).run(Scan{}, {x, x}); });
      case 5:
        // Long enough for the CPU's other threads.
        if (device_ == cpu() && random.chance(0.1))
          return scan_and_check<int>(device_, 1 << 18, run);
        [[fallthrough]];
      default: return scan_and_check<int>(device_, 100, run);
    }
  }

  void hear(LogLevel level, std::string_view text) {
    require(level < LogLevel::warn, text);
    ++messages_;  // unguarded, since the sink is promised one call at a time
  }

  Device device_;
  int messages_ = 0;
  std::atomic<int> calls_ = 0;
  Config config_;
  Runtime runtime_;
  Plan plan_;
};

// All threads meet each op together, so that they race for whatever its first use sets up. They
// draw the same calls, which leaves few kernels to compile.
void race_every_op(Device device, const Config& config, int seeds) {
  const Runtime runtime(config);
  const DeviceInfo info = open_backend(device, 0)->info();
  std::barrier together(kThreads);
  on_every_thread([&](int thread) {
    for (const Family* family : builtin_families()) {
      for (int seed = 1; seed <= seeds; ++seed) {
        together.arrive_and_wait();
        const test::SampleCall call(*family, info, seed);
        for (int turn = thread; turn < thread + 3; ++turn) {
          const bool right = call.gives_reference(device, [&](Tensors tensors) {
            if (turn % 3 == 0) return runtime.prepare_erased(call.op(), tensors, {}).run(tensors);
            runtime.run_erased(call.op(), tensors, {});
          });
          require(right, formatted("{} with seed {}", family->info().name, seed));
        }
      }
    }
  });
  runtime.wait_for_tuning();
  const Stats stats = runtime.stats();
  std::printf("%zu ops, %lu plans, %lu compiles, %lu tunings\n", builtin_families().size(),
              stats.planned, stats.compiled, stats.tuned);
  require(stats.planned >= kThreads * builtin_families().size(), "too few plans");
}

}  // namespace
}  // namespace accy

// These libraries are not instrumented, so the sanitizer cannot see how they synchronise.
extern "C" [[gnu::visibility("default")]] const char* __tsan_default_suppressions() {
  return "called_from_lib:libnvrtc.so\ncalled_from_lib:libaccy_cpu_compiler.so\n"
         "called_from_lib:libtbb.so\n";
}

int main(int argc, char** argv) {
  using namespace accy;
  require(argc == 2, "usage: races_test cpu|cuda");
  const Device device = std::string_view(argv[1]) == "cuda" ? cuda() : cpu();
  const char* variable = std::getenv("ACCY_TEST_FULL");
  const bool full = variable != nullptr && std::string_view(variable) == "1";
  std::string folder = std::filesystem::temp_directory_path() / "accy-test-XXXXXX";
  require(mkdtemp(folder.data()) != nullptr, "a temporary folder");
  {
    Crowd crowd(device, folder);
    on_every_thread([&](int thread) { crowd.work(thread, full ? 1000 : 30); });
    crowd.finish();
  }
  // Tuning every op compiles several times as many kernels.
  race_every_op(device,
                {.cache_dir = folder + "/cache",
                 .tune = full ? Tune::background : Tune::off,
                 .tune_budget = 0.01},
                full ? 4 : 1);
  std::filesystem::remove_all(folder);
}
