#include <algorithm>

#include "accy/accy.hpp"
#include "runtime/tuning/check.hpp"
#include "runtime/tuning/trial.hpp"
#include "tools/gpu-kit/tests/tests.hpp"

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
std::vector<SaturatingTest> saturating_calls(bool simulated) {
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
  // Columns start at every even place in a sector, and reuse both buffers of stages.
  const Layout weights{q4_0, {1056, simulated ? 20 : 65536}, {1, 1056}};
  const Sample layer{Matmul{},
                     {dense(f16, {13, 1056}), weights, dense(f32, {13, weights.shape[1]})}};
  // Its long rows take several spans of keys.
  const Layout queries = dense(bf16, {simulated ? 2 : 32, simulated ? 70 : 2048, 64});
  const Layout cache = dense(bf16, {simulated ? 1 : 8, simulated ? 100 : 4500, 64});
  const auto all = [&](const OwnedOp& op, std::size_t count, DType dtype, Index size) {
    return Sample{op, std::vector(count, dense(dtype, {size}))};
  };
  return {
      {"selftest saturate matmul loaders", product, {"loaders"}, true},
      {"selftest saturate matmul wgmma", product, {"wgmma"}, true},
      {"selftest saturate matmul weights", layer, {"weights"}, true},
      {"selftest saturate syrk wgmma", {Syrk{}, {a, c}}, {"wgmma"}, true},
      {"selftest saturate attention",
       {Attention{.causal = true}, {queries, cache, cache, queries}},
       {"mma", "fma_32"},
       true},
      {"selftest saturate scan i32", all(scan, 2, i32, length), {"lookback", "ordered"}},
      {"selftest saturate scan i64", all(scan, 2, i64, length / 2), {"lookback", "ordered"}},
      {"selftest saturate scan columns", {scan, {columns, columns}}, {"strips"}},
      {"selftest saturate sort keys", all(Sort{}, 2, u32, keys), {"onesweep"}},
      {"selftest saturate sort pairs", all(Sort{}, 4, u32, keys), {"onesweep"}},
      {"selftest saturate argsort", all(Argsort{}, 2, i32, keys), {"onesweep"}},
      {"selftest saturate compact",
       {Compact{}, {words, dense(boolean, {length}), words, dense(i64, {})}},
       {"lookback"}},
      {"selftest saturate run-length-encode",
       {RunLengthEncode{}, {words, words, dense(i32, {length + 1}), dense(i64, {})}},
       {"lookback"}},
  };
}

void saturate(std::size_t which, Context& context, Tally& tally) {
  const Target target(context.backend(cuda(0)));
  const bool simulated = is_simulated(target.info);
  const SaturatingTest test = saturating_calls(simulated)[which];
  const OpView op = test.call.op.view();
  const Signature signature =
      Signature::of_layouts(context.family(op.name), op, test.call.layouts, target.info);
  const auto load = [&](const std::string& kernel) {
    Tally::announce(kernel, signature);
    return load_checked(context, signature, target, {.pinned = kernel});
  };
  const Trial trial(signature, target, /*seed=*/1);
  const Trial::Images expected =
      test.too_slow_for_host ? trial.run(load("general")) : trial.reference();

  const int repeats = simulated ? 1 : 5;
  const Analysis analysis(signature, target.info);
  for (const Candidate& candidate : analysis.candidates()) {
    if (!test.takes(candidate)) continue;
    if (!candidate.unfit.empty()) {
      tally.add({.kernel = candidate.name, .unfit = candidate.unfit});
      continue;
    }
    const Executable executable = load(candidate.name);
    std::string fault;
    for (int repeat = 0; repeat < repeats && fault.empty(); ++repeat) {
      fault = trial.difference(expected, trial.run(executable));
    }
    tally.add(candidate.name, fault);
  }
}

}  // namespace

std::vector<Test> saturating_tests() {
  std::vector<Test> tests;
  for (const SaturatingTest& test : saturating_calls(false)) {
    tests.push_back({test.name, std::bind_front(saturate, tests.size())});
  }
  return tests;
}

}  // namespace accy::gpu_kit
