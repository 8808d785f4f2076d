#include "tools/gpu-kit/bench/spread.hpp"

#include <algorithm>

#include "runtime/workload/flags.hpp"
#include "runtime/workload/grid.hpp"
#include "runtime/workload/text.hpp"

namespace accy::gpu_kit {
namespace {

constexpr int kPointsPerGrid = 6;

std::vector<Grid> grids_of_all_families() {
  std::vector<Grid> grids;
  for (const char* type : {"f32:", "bf16:"}) {
    for (const Family* family : builtin_families()) {
      for (const std::string_view text : split(family->info().grid, '\n')) {
        if (text.empty()) continue;
        const std::string line = formatted("{} {}", family->info().name, text);
        grids.emplace_back(parse_call(split_words(replaced(line, "f32:", type))));
      }
    }
  }
  return grids;
}

}  // namespace

std::vector<SpreadCall> spread_of_calls() {
  // The same on every GPU, since a signature holds nothing of one but its useful alignment.
  const DeviceInfo device = describe_architecture("sm_90");
  const std::vector<Grid> grids = grids_of_all_families();
  std::vector<SpreadCall> calls;
  Random random(1);
  for (int round = 0; round < kPointsPerGrid; ++round) {
    for (const Grid& grid : grids) {
      // The ends settle a model's rates and its latencies.
      const std::vector<Grid::Point> points = grid.points();
      const Index last = std::ssize(points) - 1;
      const Index pick = round == 0 ? last : round == 1 ? 0 : random.between(0, last);
      std::optional<Signature> signature = signature_at(grid, points[pick], device);
      if (!signature) continue;
      std::string text = replaced(workload_line(*signature, device, {}), " --device cuda", "");
      if (std::ranges::count(calls, text, &SpreadCall::text) != 0) continue;
      calls.push_back({std::move(text), std::move(*signature)});
    }
  }
  return calls;
}

}  // namespace accy::gpu_kit
