#include "families/matmul/cpu/partition.hpp"

#include <array>
#include <cmath>
#include <utility>

#include "families/matmul/cpu/cost.hpp"

namespace accy::matmul {
namespace {

// Blocks for each worker that the search tries, at most.
constexpr Index kMostRounds = 4;
// Claims for each worker: enough to even out threads of unequal speed.
constexpr Index kClaims = 16;
// What a kernel for any size spends on each block, to divide by a batch axis and test its flags.
constexpr double kAnySizeCycles = 6;

// The longest share of any worker, in whole blocks, of a batch of triangles of `side` blocks.
double triangle_rounds(Index batches, Index side, double diagonal, Index workers) {
  const double total = double(batches * side) * (diagonal + double(side - 1) / 2);
  if (side == 1) return waves(batches, workers) * diagonal;
  return workers == 1 ? total : std::max(1.0, std::ceil(2 * total / double(workers)) / 2);
}

}  // namespace

void Partition::describe(KernelBuilder& kernel) const {
  kernel.index("block_rows", rows).index("block_columns", columns).index("blocks", blocks);
  if (blocks == 1) {
    kernel.index("workers", 1).index("claim", 1);
  } else {
    kernel.variable_index("workers", workers).variable_index("claim", claim);
  }
}

Partition partition(const Shape& shape, const BlockRules& rules) {
  const DeviceInfo& device = shape.device;
  const Index m = shape.m();
  const Index n = shape.n();
  const Index batches = shape.batches();
  const double far_bytes = (shape.bytes() + rules.restart_bytes) * fetch_share(shape);
  const double waking = is_layer(shape) ? rates::layer_startup_share(device) : 1;

  Partition best{.ns = HUGE_VAL};
  std::array<Index, 3> last{};
  const auto consider = [&](Index threads, Index down, Index across) {
    Partition cut{.rows = std::min(m, round_up(ceil_div(m, down), rules.row_step)),
                  .columns = std::min(n, round_up(ceil_div(n, across), rules.column_step))};
    const bool halved = shape.part != Part::all && rules.row_step < m;
    if (halved) cut.rows = cut.columns;
    cut.blocks = batches * ceil_div(m, cut.rows) * ceil_div(n, cut.columns);
    cut.workers = std::min(threads, cut.blocks);
    cut.claim = ceil_div(cut.blocks, cut.workers * kClaims);
    // Threads wake each other in a tree, and the caller then waits for the last.
    const double overhead =
        waking * startup_ns(device, cut.workers) * (1 + std::log2(double(cut.workers)));
    const double memory = traffic_ns(device, far_bytes, cut.workers);
    // A block's cycles are slow to work out, and rounding makes many cuts the same.
    const std::array figures{cut.rows, cut.columns, cut.workers};
    if (std::exchange(last, figures) == figures || overhead + memory >= best.ns) return;
    // Tiles overhang the diagonal.
    const double diagonal =
        std::min(1.0, 0.5 + double(rules.row_step + rules.column_step) / double(2 * cut.rows));
    const double rounds =
        halved ? triangle_rounds(batches, ceil_div(m, cut.rows), diagonal, cut.workers)
               : waves(cut.blocks, cut.workers);
    const double cycles =
        rounds * (rules.cycles(cut.rows, cut.columns) + (device.any_size ? kAnySizeCycles : 0));
    // Blocks side by side take the lines at their common edge from each other.
    const double shared_lines = cut.workers > 1 && cut.columns < n && batches < cut.workers
                                    ? rates::partition_shared_line_ns(device) * double(cut.rows)
                                    : 0;
    const double compute = cycles_ns(device, cycles);
    cut.ns = roofline_ns(overhead + shared_lines + rules.exposed * std::min(memory, compute),
                         memory, compute);
    if (cut.ns < best.ns) best = cut;
  };

  const Index least_down = ceil_div(m, rules.most_rows);
  const Index least_across = ceil_div(n, rules.most_columns);
  consider(1, least_down, least_across);
  // Even two threads have twice the overhead of a launch.
  for (Index fewer = 1; fewer < device.units && best.ns > 2 * waking * device.launch_ns;
       fewer *= 2) {
    const Index threads = std::min<Index>(2 * fewer, device.units);
    const Index least_rounds = ceil_div(batches * least_down * least_across, threads);
    const Index most_down = std::min(ceil_div(m, rules.row_step), least_down + threads);
    for (Index down = least_down; down <= most_down; ++down) {
      for (Index rounds = least_rounds; rounds < least_rounds + kMostRounds; ++rounds) {
        consider(threads, down, std::max(least_across, rounds * threads / (batches * down)));
      }
    }
  }
  return best;
}

}  // namespace accy::matmul
