// The CPU's candidates for TopK.
#include <cmath>

#include "families/common/cpu_effort.hpp"
#include "families/sort/problem.hpp"

namespace accy::sort {
namespace {

// Finds a threshold from the least key of each group of keys: kernels/cpu/topk_groups.cpp.
struct Groups {
  // Ranking is quadratic, so more results than this are left to Sort.
  static constexpr Index kMostRanked = 128;
  // Of a buffer: room to pad it to whole vectors, and a cache line between workers.
  static constexpr Index kPadding = 64;

  Index unit;  // the keys that the kernel looks at in one step

  static bool ranks(const TopKShape& shape) { return shape.k <= kMostRanked; }
  // How many may be left when k are wanted. The slack saves steps of bisection.
  static Index enough(const TopKShape& shape) { return shape.k + shape.k / 8; }

  // Balances the work for each group against that of reading k of them again.
  Index group_keys(const TopKShape& shape) const {
    const double keys = std::sqrt(8 * double(shape.length) / double(shape.k));
    return unit * std::max<Index>(static_cast<Index>(keys) / unit, 1);
  }
  // 0 if there would be too few to rule any out.
  Index groups(const TopKShape& shape) const {
    const Index count = shape.length / group_keys(shape);
    return count > enough(shape) ? count : 0;
  }
  Index most_survivors(const TopKShape& shape) const {
    return groups(shape) == 0 ? shape.length : (enough(shape) + 1) * group_keys(shape);
  }

  std::string name() const { return formatted("groups_{}", unit); }

  std::string unfit(const TopKShape& shape) const {
    if (unit > 8 && groups(shape) == 0) return formatted("needs rows over {} times k", unit);
    return most_survivors(shape) >> 31 != 0 ? "would keep more than 2^31 keys at once" : "";
  }

  CpuEffort effort(const TopKShape& shape) const {
    const DeviceInfo& device = shape.device;
    const auto vector_bytes = double(device.cpu.vector_bytes);
    const double step_bytes = std::min(vector_bytes, double(unit * shape.key_bytes));
    const double per_key = rates::topk_vector_cycles(device) * double(shape.key_bytes) / step_bytes;
    const auto k = double(shape.k);
    const auto count = double(groups(shape));
    const auto length = double(shape.length);
    const double survivors = count == 0 ? length : std::min(length, k * (1.2 + 2 * k / count));
    const double reread = count == 0 ? 0 : double(most_survivors(shape));
    const double reading = per_key * (length + 2 * reread) + length / double(unit);
    const double selecting =
        rates::topk_group_cycles(device) * count + rates::topk_survivor_cycles(device) * survivors;
    const double ranking =
        ranks(shape) ? rates::topk_rank_cycles(device) * k * k / vector_bytes : 0;
    const double cycles = rates::topk_row_cycles(device) + reading + selecting + ranking;
    return {.cycles = cycles * double(shape.rows),
            .bytes = shape.input_bytes(),
            .pieces = shape.rows * std::max<Index>(groups(shape) / 64, 1)};
  }

  double predict(const TopKShape& shape) const {
    // Arithmetic does not hide wholly behind memory.
    const CpuEffort work = effort(shape);
    const double exposed =
        rates::topk_exposed(shape.device) * work.cycles / double(work.threads(shape.device));
    return work.ns(shape.device) + cycles_ns(shape.device, exposed) +
           (ranks(shape) ? 0 : shape.sort_results_ns());
  }

  Program lower(const TopKShape& shape) const {
    const Index threads = effort(shape).threads(shape.device);
    const Index workers = std::min(threads, shape.rows);
    // With few rows, the threads that finish early help with the last ones.
    const bool share_rows = shape.rows < 4 * threads && shape.rows % threads != 0;
    const Index batch = std::min(ceil_div(16384, shape.length), ceil_div(shape.rows, workers));
    const Index first_survivor = round_up(groups(shape), kPadding) + kPadding;
    const Index pitch = first_survivor + round_up(most_survivors(shape), kPadding) + kPadding;
    const Index code_bytes = std::max<Index>(shape.key_bytes, 4);
    const DType place = shape.length >> 32 == 0 ? DType::u32 : DType::u64;

    Program program;
    KernelBuilder kernel = shape.kernel("cpu/topk_groups.cpp");
    kernel.type("Code", unsigned_type(code_bytes))
        .type("Place", place)
        .constant("kUnit", unit)
        .constant("kMostRanked", kMostRanked)
        .pointer("codes", "Code", program.scratch(workers * pitch * code_bytes))
        .pointer("places", "Place", program.scratch(workers * pitch * bytes_of(place)))
        .index("pitch", pitch)
        .index("first_survivor", first_survivor)
        .index("group_keys", group_keys(shape))
        .index("groups", groups(shape))
        .index("enough", enough(shape))
        .index("ranks", ranks(shape) ? 1 : 0)
        .index("workers", workers)
        .index("parts", share_rows ? 4 * threads : 1)
        .index("batch", batch);
    program.steps.emplace_back(kernel.launch());
    if (!ranks(shape)) program.steps.emplace_back(shape.sort_results());
    return program;
  }
};

}  // namespace

void offer_cpu_algorithms(Catalog<TopKShape>& catalog) {
  for (const Index unit : {8, 64}) catalog.offer(Groups{unit});
  offer_last_resort(catalog);
}

}  // namespace accy::sort
