#include "tools/gpu-kit/bench/saturate.hpp"

#include <algorithm>

#include "accy/accy.hpp"
#include "runtime/trial.hpp"
#include "tools/gpu-kit/bench/bench.hpp"

namespace accy::gpu_kit {
namespace {

struct SaturatingTest {
  std::string name;
  Sample call;
  std::vector<std::string_view> kernels;  // those with one of these in their names
  bool too_slow_for_host = false;         // and so compared with `general`

  bool takes(const Candidate& candidate) const {
    return std::ranges::any_of(kernels, [&](std::string_view word) {
      return candidate.name.find(word) != std::string::npos;
    });
  }
};

// At full size each has at least 512 of its candidates' largest tiles.
std::vector<SaturatingTest> tests(bool simulated) {
  using enum DType;
  const auto dense = [](DType dtype, const Dims& shape) { return Layout::row_major(dtype, shape); };
  // Neither commutes nor forgets an element, so any misplaced join shows.
  const Scan scan{.axis = 0, .combine = "a & 1 ? a - b : a + b"};
  const Index length = simulated ? 20'001 : (Index{1} << 23) + 1;
  const Index keys = length / 2 + 1;
  const Layout words = dense(i32, {length});
  const Layout columns = dense(i32, {length / 64, 64});
  // TMA takes no small factors. Both depths go more than once round every ring of stages.
  const Index side = simulated ? 64 : 4096;
  const Index depth = simulated ? 1024 : 640;
  const Layout a = dense(bf16, {side, depth});
  const Layout c = dense(bf16, {side, side});
  const Sample product{Matmul{}, {a, dense(bf16, {depth, side}), c}};
  const auto all = [&](const OwnedOp& op, std::size_t count, DType dtype, Index size) {
    return Sample{op, std::vector(count, dense(dtype, {size}))};
  };
  return {
      {"saturate matmul loaders", product, {"loaders"}, true},
      {"saturate matmul wgmma", product, {"wgmma"}, true},
      {"saturate syrk wgmma", {Syrk{}, {a, c}}, {"wgmma"}, true},
      {"saturate scan i32", all(scan, 2, i32, length), {"lookback", "ordered"}},
      {"saturate scan i64", all(scan, 2, i64, length / 2), {"lookback", "ordered"}},
      {"saturate scan columns", {scan, {columns, columns}}, {"strips"}},
      {"saturate sort keys", all(Sort{}, 2, u32, keys), {"onesweep"}},
      {"saturate sort pairs", all(Sort{}, 4, u32, keys), {"onesweep"}},
      {"saturate argsort", all(Argsort{}, 2, i32, keys), {"onesweep"}},
      {"saturate compact",
       {Compact{}, {words, dense(boolean, {length}), words, dense(i64, {})}},
       {"lookback"}},
  };
}

}  // namespace

std::vector<std::string> saturating_tests() {
  std::vector<std::string> names;
  for (const SaturatingTest& test : tests(false)) names.push_back(test.name);
  return names;
}

bool run_saturating_test(std::string_view name,
                         const std::function<void(const std::string&)>& print_line) {
  Planner planner(Config{});
  const Target target(planner.backend(cuda(0)));
  const bool simulated = is_simulated(target.info);
  const std::vector<SaturatingTest> known = tests(simulated);
  const auto test = std::ranges::find(known, name, &SaturatingTest::name);
  if (test == known.end()) refuse("no test is called {}", in_quotes(name));

  const OpView op = test->call.op.view();
  const Signature signature =
      Signature::of_layouts(planner.family(op.name), op, test->call.layouts, target.info);
  const auto load = [&](const std::string& kernel) {
    print_line(formatted("running  {} on {}", kernel, to_string(signature)));
    return planner.load(signature, target, {.kernel = kernel, .may_tune = false});
  };
  const Trial trial(signature, target, /*seed=*/1);
  const Trial::Images expected =
      test->too_slow_for_host ? trial.run(load("general")) : trial.reference();

  const int repeats = simulated ? 1 : 5;
  int passed = 0;
  int failed = 0;
  int skipped = 0;
  const Analysis analysis(signature, target.info);
  for (const Candidate& candidate : analysis.candidates()) {
    if (!test->takes(candidate)) continue;
    if (!candidate.unfit.empty()) {
      ++skipped;
      print_line(formatted("skipped  {}: {}", candidate.name, candidate.unfit));
      continue;
    }
    const Executable executable = load(candidate.name);
    std::string fault;
    for (int repeat = 0; repeat < repeats && fault.empty(); ++repeat) {
      fault = trial.difference(expected, trial.run(executable));
    }
    ++(fault.empty() ? passed : failed);
    print_line(fault.empty() ? formatted("passed   {}", candidate.name)
                             : formatted("failed   {}: {}", candidate.name, fault));
  }
  print_line(formatted("ptx_fallbacks: {}\n{} passed, {} failed, {} skipped",
                       planner.stats().ptx_fallbacks, passed, failed, skipped));
  return failed == 0;
}

}  // namespace accy::gpu_kit
