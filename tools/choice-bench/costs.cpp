#include "tools/choice-bench/costs.hpp"

#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <cmath>

#include "accy/ops/matmul.hpp"
#include "runtime/tuning/check.hpp"

namespace accy::choice_bench {
namespace {

constexpr Index kSide = 256;
constexpr std::size_t kTableRows = 100'000;

std::uint64_t nanoseconds_of(const std::function<void()>& action) {
  const auto start = std::chrono::steady_clock::now();
  action();
  return std::chrono::nanoseconds(std::chrono::steady_clock::now() - start).count();
}

std::uint64_t first_call_ns(const Config& config) {
  void* page = mmap(nullptr, 1, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (page == MAP_FAILED) throw std::bad_alloc();
  auto& shared = *static_cast<std::uint64_t*>(page);
  if (fork() == 0) {
    const std::vector<float> ones(kSide * kSide, 1);
    std::vector<float> product(ones.size());
    const Tensor a = view(ones.data(), {kSide, kSide});
    const Runtime runtime(config);
    shared =
        nanoseconds_of([&] { runtime.run(Matmul{}, {a, a, view(product.data(), a.shape())}); });
    _exit(0);
  }
  wait(nullptr);
  const std::uint64_t ns = shared;
  munmap(page, 1);
  if (ns == 0) fail(ErrorCode::unavailable, "a first call failed");
  return ns;
}

std::string first_calls(std::string_view title, const std::filesystem::path& cache, int samples) {
  Timing off;
  Timing background;
  first_call_ns({.cache_dir = cache, .tune = Tune::off});
  for (int sample = 0; sample < samples; ++sample) {
    off.samples_ns.push_back(first_call_ns({.cache_dir = cache, .tune = Tune::off}));
    background.samples_ns.push_back(first_call_ns({.cache_dir = cache, .tune = Tune::background}));
  }
  const auto with = double(background.median_ns());
  const auto without = double(off.median_ns());
  return formatted("first call, {}: {} with tuning off, {} in background mode, {:.2f}x\n", title,
                   duration_text(without), duration_text(with), with / without);
}

// All rows are of the problem's own class, which leaves the most for the index to do.
std::string large_table(const std::filesystem::path& file) {
  Context context(Config{.cache_dir = "off", .tune = Tune::off});
  const Target target(context.backend(cpu()));
  const Signature signature = Signature::of_layouts(
      context.family("matmul"), OwnedOp(Matmul{}).view(),
      std::vector(3, Layout::row_major(DType::f32, {kSide, kSide})), target.info);
  const Analysis analysis(signature, target.info);
  Table table;
  Random random(1);
  for (TuningKey key = analysis.key(); table.size() < kTableRows;) {
    for (int i = 0; i < 3; ++i) key.extents[i] = std::llround(std::exp2(13 * random.unit()));
    if (key != analysis.key()) table[key] = {analysis.predicted_best().name, 1000, 1100, 9};
  }
  write_table(file, table);

  Timing loads;
  Timing look_ups;
  Timing compiles;
  for (int sample = 0; sample < 5; ++sample) {
    std::optional<Context> fresh;
    loads.samples_ns.push_back(nanoseconds_of(
        [&] { fresh.emplace(Config{.cache_dir = "off", .tune = Tune::off, .tables = {file}}); }));
    look_ups.samples_ns.push_back(nanoseconds_of([&] {
      if (choose(analysis, gather_evidence(*fresh, analysis)).selected_by == SelectedBy::nearest)
        return;
      refuse("no row was near");
    }));
    compiles.samples_ns.push_back(
        nanoseconds_of([&] { plan_checked(*fresh, signature, target, {}, Goal::compile); }));
  }
  return formatted("a table of {} rows: {} to load, {} to find the nearest; one compile: {}\n",
                   kTableRows, duration_text(double(loads.median_ns())),
                   duration_text(double(look_ups.median_ns())),
                   duration_text(double(compiles.median_ns())));
}

}  // namespace

std::string costs_report(const std::filesystem::path& cache) {
  std::string text = first_calls("cached", cache, 31);
  text += first_calls("compiling", "off", 3);
  return text + large_table(cache / "large.aqt");
}

}  // namespace accy::choice_bench
