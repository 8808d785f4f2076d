// The CPU's candidates for TopK.
#include <cmath>

#include "families/common/cpu_effort.hpp"
#include "families/sort/problem.hpp"

namespace accy::sort {
namespace {

// Adds what kernels/cpu/rows.hpp needs. Batches are a multiple of that many rows.
void share_rows(KernelBuilder& kernel, const TopKShape& shape, Index workers, Index multiple) {
  constexpr Index kBatchKeys = 16384;
  const Index batch = std::min(ceil_div(kBatchKeys, shape.length), ceil_div(shape.rows, workers));
  kernel.constant("kLeastPart", kBatchKeys)
      .constant("kMaxParts", 1)
      .index("workers", workers)
      .index("batch", round_up(batch, multiple));
}

// What the kernels share, after their thresholds: kernels/cpu/topk_select.hpp.
struct Selection {
  // Counting is quadratic, so more entries than this are sorted as words.
  static constexpr Index kMostRanked = 16;
  // With more results, words have too few bits for a code, and Sort is called.
  static constexpr Index kMostOrdered = 16384;
  // Sorting this many is about as cheap as ruling any out.
  static constexpr Index kFewKeys = 64;
  // Of a buffer: room to pad it to whole vectors, and a cache line between workers.
  static constexpr Index kPadding = 64;
  // A pass that lists the keys under a threshold costs as many that only read them.
  static constexpr double kListingPasses = 4;

  const TopKShape& shape;
  Index groups;          // whose least codes give the threshold
  Index most_survivors;  // that can pass it

  static bool ranks(const TopKShape& shape) { return shape.k <= kMostOrdered; }
  // How many may be left when k are wanted. The slack saves steps of bisection.
  static Index enough(const TopKShape& shape) { return shape.k + shape.k / 8; }
  // How many are ordered without being trimmed first.
  static Index most_ordered(const TopKShape& shape) {
    return ranks(shape) ? std::max(3 * shape.k / 2, kFewKeys) : shape.k;
  }

  // For each row, with that many keys that pass.
  double cycles(double survivors) const {
    const DeviceInfo& device = shape.device;
    const auto vector_bytes = double(device.cpu.vector_bytes);
    const bool trims = survivors > double(most_ordered(shape));
    const double left = trims ? double(enough(shape)) : survivors;
    const double levels = std::log2(std::max(left * 4 / vector_bytes / 12, 1.0));
    const double sorting = (levels * rates::sort_quick_partition_cycles(device) +
                            rates::sort_quick_leaf_cycles(device)) *
                           4 * vector_slots(device);
    const double each = left <= kMostRanked ? rates::topk_rank_cycles(device) * left : sorting;
    return rates::topk_row_cycles(device) +
           rates::topk_survivor_cycles(device) * ((trims ? survivors / 2 : 0) + double(shape.k)) +
           (ranks(shape) ? each * left / vector_bytes : 0);
  }

  double ns(const CpuEffort& work) const {
    // Arithmetic does not hide wholly behind memory.
    const double exposed =
        rates::topk_exposed(shape.device) * work.cycles / double(work.threads(shape.device));
    return work.ns(shape.device) + cycles_ns(shape.device, exposed) +
           (ranks(shape) ? 0 : shape.sort_results_ns());
  }

  Program program(KernelBuilder kernel, Index unit, Index threads) const {
    const Index workers = std::min(threads, shape.rows);
    const Index first_survivor = round_up(groups, kPadding) + kPadding;
    const Index pitch = first_survivor + round_up(most_survivors, kPadding) + kPadding;
    const Index word_pitch = ranks(shape) ? round_up(most_ordered(shape), kPadding) + kPadding : 0;
    const Index code_bytes = std::max<Index>(shape.key_bytes, 4);
    const DType place = shape.length >> 32 == 0 ? DType::u32 : DType::u64;

    Program program;
    kernel.type("Code", unsigned_type(code_bytes))
        .type("Place", place)
        .type("Word", DType::i32)
        .flag("kWholeCodes", false)
        .constant("kUnit", unit)
        .constant("kMostRanked", kMostRanked)
        .pointer("codes", "Code", program.scratch(workers * pitch * code_bytes))
        .pointer("places", "Place", program.scratch(workers * pitch * bytes_of(place)))
        .pointer("words", "Word", program.scratch(workers * 2 * word_pitch * 4))
        .index("pitch", pitch)
        .index("word_pitch", word_pitch)
        .index("first_survivor", first_survivor)
        .index("groups", groups)
        .index("enough", enough(shape))
        .index("most", most_ordered(shape))
        .index("ranks", ranks(shape) ? 1 : 0);
    share_rows(kernel, shape, workers, 1);
    program.steps.emplace_back(kernel.launch());
    if (!ranks(shape)) program.steps.emplace_back(shape.sort_results());
    return program;
  }
};

// Finds a threshold from the least key of each group of keys: kernels/cpu/topk_groups.cpp.
struct Groups {
  Index unit;  // the keys that the kernel looks at in one step

  // Balances the work for each group against that of reading k of them again.
  Index group_keys(const TopKShape& shape) const {
    const double keys = std::sqrt(8 * double(shape.length) / double(shape.k));
    return unit * std::max<Index>(static_cast<Index>(keys) / unit, 1);
  }
  // 0 if there would be too few to rule any out.
  Index groups(const TopKShape& shape) const {
    const Index count = shape.length / group_keys(shape);
    return count > Selection::enough(shape) ? count : 0;
  }
  Index most_survivors(const TopKShape& shape) const {
    return groups(shape) == 0 ? shape.length : (Selection::enough(shape) + 1) * group_keys(shape);
  }

  Selection selection(const TopKShape& shape) const {
    return {shape, groups(shape), most_survivors(shape)};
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
    const double keys_read = count == 0 ? Selection::kListingPasses * length
                                        : length + 2 * double(most_survivors(shape));
    const double reading = per_key * keys_read + length / double(unit);
    const double cycles =
        reading + rates::topk_group_cycles(device) * count + selection(shape).cycles(survivors);
    return {.cycles = cycles * double(shape.rows),
            .bytes = shape.input_bytes(),
            .pieces = shape.rows * std::max<Index>(groups(shape) / 64, 1)};
  }

  double predict(const TopKShape& shape) const { return selection(shape).ns(effort(shape)); }

  Program lower(const TopKShape& shape) const {
    const Index threads = effort(shape).threads(shape.device);
    // With few rows, the threads that finish early help with the last ones.
    const bool splits_rows = shape.rows < 4 * threads && shape.rows % threads != 0;
    KernelBuilder kernel = shape.kernel("cpu/topk_groups.cpp");
    kernel.index("group_keys", group_keys(shape)).index("parts", splits_rows ? 4 * threads : 1);
    return selection(shape).program(std::move(kernel), unit, threads);
  }
};

// Finds one from the least key of each column of a table: kernels/cpu/topk_columns.cpp.
struct Columns {
  static constexpr Index kUnit = 8;

  // 0 if there would be too few keys to rule any out.
  static Index columns(const TopKShape& shape) {
    const Index count = std::min(round_up(3 * shape.k, kUnit), shape.length / (2 * kUnit) * kUnit);
    return shape.length > Selection::most_ordered(shape) && count > Selection::enough(shape) ? count
                                                                                             : 0;
  }
  static Selection selection(const TopKShape& shape) {
    return {shape, columns(shape), shape.length};
  }

  static std::string name() { return "columns"; }
  // With ties, every key can pass.
  static std::string unfit(const TopKShape& shape) { return longer_than(1 << 20, shape); }

  static CpuEffort effort(const TopKShape& shape) {
    constexpr double kPasses = 1 + Selection::kListingPasses;
    const DeviceInfo& device = shape.device;
    const auto count = double(columns(shape));
    const auto length = double(shape.length);
    const double survivors =
        count == 0 ? length : -count * std::log(1 - double(Selection::enough(shape)) / count);
    const double vectors = length / kUnit * (shape.key_bytes == 8 ? 2 : 1);
    const double cycles = rates::topk_vector_cycles(device) * kPasses * vectors +
                          rates::topk_group_cycles(device) * count / kUnit +
                          selection(shape).cycles(std::min(survivors, length));
    return {
        .cycles = cycles * double(shape.rows), .bytes = shape.input_bytes(), .pieces = shape.rows};
  }
  static double predict(const TopKShape& shape) { return selection(shape).ns(effort(shape)); }

  static Program lower(const TopKShape& shape) {
    return selection(shape).program(shape.kernel("cpu/topk_columns.cpp"), kUnit,
                                    effort(shape).threads(shape.device));
  }
};

// A few results of short rows, with a row in each vector lane: kernels/cpu/topk_lanes.cpp.
struct Insertion {
  static constexpr Index kMostResults = 16;
  static constexpr Index kMostLanes = 16;

  static Index code_bytes(const TopKShape& shape) { return std::max<Index>(shape.key_bytes, 4); }

  static std::string name() { return "lanes"; }
  static std::string unfit(const TopKShape& shape) {
    if (shape.k > kMostResults) return formatted("takes k of up to {}", kMostResults);
    if (shape.length < kMostLanes) return formatted("takes rows of at least {} keys", kMostLanes);
    return longer_than(1 << 16, shape);
  }

  static CpuEffort effort(const TopKShape& shape) {
    constexpr double kKeySteps = 4;  // to code and transpose a vector, beside one for each result
    const DeviceInfo& device = shape.device;
    const Index lanes = device.cpu.vector_bytes / code_bytes(shape);
    const double vectors = waves(shape.rows, lanes) * double(shape.length) * vector_slots(device);
    return {.cycles = rates::topk_vector_cycles(device) * vectors * (kKeySteps + double(shape.k)) +
                      rates::topk_take_result_cycles(device) * double(shape.rows * shape.k),
            .bytes = shape.input_bytes(),
            .pieces = ceil_div(shape.rows, lanes)};
  }
  static double predict(const TopKShape& shape) { return effort(shape).ns(shape.device); }

  static Program lower(const TopKShape& shape) {
    const Index workers = effort(shape).threads(shape.device);
    KernelBuilder kernel = shape.kernel("cpu/topk_lanes.cpp");
    kernel.type("Code", code_bytes(shape) == 4 ? DType::i32 : DType::i64)
        .constant("kMostResults", kMostResults);
    share_rows(kernel, shape, workers, kMostLanes);
    return {{kernel.launch()}};
  }
};

}  // namespace

void offer_cpu_algorithms(Catalog<TopKShape>& catalog) {
  for (const Index unit : {8, 64}) catalog.offer(Groups{unit});
  catalog.offer(Columns{});
  catalog.offer(Insertion{});
  offer_last_resort(catalog);
}

}  // namespace accy::sort
