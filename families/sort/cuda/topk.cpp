// CUDA's candidates for TopK. Their models count the instructions that a thread spends.
#include <cmath>

#include "families/sort/cuda/block.hpp"

namespace accy::sort {
namespace {

// A block counts its keys in 32 bits.
constexpr Index kLongestSpan = Index{1} << 30;

// To turn a key into its code: see kernels/order.hpp.
double coding_instructions(const TopKShape& shape) {
  return (is_floating(shape.key_type) ? 9 : 2) * (shape.key_bytes == 8 ? 2 : 1);
}

// Whole tiles, so many to a block that the device is filled about once.
Index span_to_fill(const TopKShape& shape, const Block& block, Index length, Index tile) {
  const Index spans = ceil_div(shape.device.units * block.resident(shape.device), shape.rows);
  return std::min(round_up(ceil_div(length, spans), tile), kLongestSpan);
}

// Short rows, in registers.
struct TeamSelect {
  static constexpr int kThreads = 128;

  int lanes;
  int items;

  static int item_registers(const TopKShape& shape) { return registers_for(shape.key_bytes + 2); }
  // Sorting holds both the old and the new items for a while.
  Block block(const TopKShape& shape) const {
    return {kThreads, 0, 32 + 2 * items * item_registers(shape)};
  }
  Index blocks(const TopKShape& shape) const { return ceil_div(shape.rows, kThreads / lanes); }

  std::string name() const { return formatted("team_{}x{}", lanes, items); }

  std::string unfit(const TopKShape& shape) const {
    const std::string reason = longer_than(Index{lanes} * items, shape);
    return reason.empty() ? block(shape).unfit(shape.device, blocks(shape)) : reason;
  }

  double predict(const TopKShape& shape) const {
    const double depth = std::log2(items);
    const double shuffles = std::log2(lanes);
    const auto k = double(shape.k);
    const double instructions =
        50 + items * (4 + coding_instructions(shape) + depth * depth * item_registers(shape)) +
        k * (6 + (3 * shuffles + items) * item_registers(shape));
    return block(shape).time_ns(shape.device, {.blocks = blocks(shape),
                                               .bytes = shape.input_bytes(),
                                               .instructions = instructions,
                                               .exchanges = k * shuffles});
  }

  Program lower(const TopKShape& shape) const {
    KernelBuilder kernel = shape.kernel("cuda/topk_team.cu");
    return {{block(shape).launch(kernel.constant("kLanes", lanes), items, blocks(shape))}};
  }
};

// A block for each span of a row. Where a row has several, their results are the next launch's row.
struct FilterSelect {
  static constexpr int kItems = 16;

  int threads;
  int capacity;

  struct Level {
    Index length;
    Index span;

    Index spans() const { return ceil_div(length, span); }
    Index results(Index k) const {
      return (spans() - 1) * k + std::min(k, (length - 1) % span + 1);
    }
  };

  Index tile() const { return Index{threads} * kItems; }
  Block block(const TopKShape& shape) const {
    const Index code_bytes = std::max<Index>(shape.key_bytes, 4);
    // With integer keys, the compiler keeps whole items in registers, and not only their codes.
    const bool holds_more = shape.key_bytes == 8 || !is_floating(shape.key_type);
    return {threads, (2 * capacity + threads + threads / 32) * code_bytes + 32,
            holds_more ? 80 : 56};
  }

  std::vector<Level> levels(const TopKShape& shape) const {
    // A launch costs more than a few tiles, and must leave far fewer keys than it found.
    const Index shortest = round_up(8 * shape.k, tile());
    std::vector<Level> all;
    for (Index length = shape.length;; length = all.back().results(shape.k)) {
      const Index span = std::max(span_to_fill(shape, block(shape), length, tile()), shortest);
      all.push_back({length, length <= 4 * tile() ? length : span});
      if (all.back().spans() == 1) return all;
    }
  }

  std::string name() const { return formatted("filter_{}x{}_{}", threads, kItems, capacity); }

  std::string unfit(const TopKShape& shape) const {
    if (2 * shape.k > capacity) return formatted("takes k of up to {}", capacity / 2);
    return block(shape).unfit(shape.device, shape.rows * levels(shape).front().spans());
  }

  double predict(const TopKShape& shape) const {
    const auto k = double(shape.k);
    double ns = 0;
    for (const Level& level : levels(shape)) {
      const auto keys = double(std::min(level.span, level.length));
      const double tiles = waves(std::min(level.span, level.length), tile());
      // Of random keys. Each sort of a full buffer cuts the share that passes to k / capacity.
      const double passing = std::min(keys, 2 * k < threads ? 2 * k * tiles : keys);
      const double sorts = 1 + std::log(std::max(passing / capacity, 1.0)) / std::log(capacity / k);
      const double held = std::clamp<double>(passing, 2, capacity);
      const double stages = sorts * std::log2(held) * (std::log2(held) + 1) / 2;
      const double instructions = 150 + tiles * (30 + kItems * (8 + coding_instructions(shape))) +
                                  stages * (10 + 16 * held / (2 * threads));
      ns += block(shape).time_ns(shape.device,
                                 {.blocks = shape.rows * level.spans(),
                                  .bytes = double(shape.rows * level.length * shape.key_bytes),
                                  .instructions = instructions,
                                  .round_trips = 1 + tiles,
                                  .exchanges = 8 * tiles + 2 * stages});
    }
    return ns;
  }

  Program lower(const TopKShape& shape) const {
    Program program;
    Arrays from = shape.in;
    for (const Level& level : levels(shape)) {
      const Index results = level.results(shape.k);
      const Arrays to = level.spans() == 1
                            ? shape.out
                            : Arrays{shape.scratch_rows(shape.key_bytes, results, program),
                                     shape.scratch_rows(shape.value_bytes, results, program)};
      KernelBuilder kernel = shape.level_kernel("cuda/topk_filter.cu", from, to, level.length);
      kernel.constant("kCapacity", capacity)
          .index("span", level.span)
          .index("spans", level.spans())
          .index("has_indices", program.steps.empty() ? 0 : 1);
      program.steps.emplace_back(block(shape).launch(kernel, kItems, shape.rows * level.spans()));
      from = to;
    }
    return program;
  }
};

// Any k: a launch for each byte of the k-th key, one to collect the results, and Sort.
struct RadixSelect {
  static constexpr int kItems = 8;
  static constexpr Block kBlock{.threads = kByteBuckets, .shared_bytes = 0, .registers = 64};
  // Shorter spans would need more memory for their counters than for their keys.
  static constexpr Index kLeastSpan = 2 * kByteBuckets * kItems;

  static Index span(const TopKShape& shape) {
    return span_to_fill(shape, kBlock, shape.length, kLeastSpan);
  }
  static Index spans(const TopKShape& shape) { return ceil_div(shape.length, span(shape)); }

  std::string name() const { return "radix"; }

  std::string unfit(const TopKShape& shape) const {
    if (shape.length < kLeastSpan) return formatted("takes rows of at least {} keys", kLeastSpan);
    return kBlock.unfit(shape.device, shape.rows * spans(shape));
  }

  double predict(const TopKShape& shape) const {
    const double tiles = waves(std::min(span(shape), shape.length), kByteBuckets * kItems);
    const double pass = kBlock.time_ns(
        shape.device, {.blocks = shape.rows * spans(shape),
                       .bytes = shape.input_bytes(),
                       .instructions = 150 + tiles * kItems * (10 + coding_instructions(shape)),
                       .round_trips = 2 + tiles});
    return fill_ns(shape.device) + (double(shape.key_bytes) + 1.5) * pass + shape.sort_results_ns();
  }

  Program lower(const TopKShape& shape) const {
    const Index blocks = shape.rows * spans(shape);
    const Index table_bytes = shape.rows * shape.key_bytes * kByteBuckets * 8;
    Program program;
    const BufferRef row_tables = program.scratch(table_bytes);
    const BufferRef span_tables = program.scratch(blocks * (kByteBuckets + 1) * 4);
    program.steps.emplace_back(Fill{row_tables, table_bytes});
    for (Index settled = 0; settled <= shape.key_bytes; ++settled) {
      KernelBuilder kernel =
          shape.kernel(settled < shape.key_bytes ? "cuda/topk_digit.cu" : "cuda/topk_collect.cu");
      kernel.pointer("row_tables", "u64", row_tables)
          .pointer("span_tables", "u32", span_tables)
          .index("span", span(shape))
          .index("spans", spans(shape))
          .index("settled", settled);
      program.steps.emplace_back(kBlock.launch(kernel, kItems, blocks));
    }
    program.steps.emplace_back(shape.sort_results());
    return program;
  }
};

}  // namespace

void offer_cuda_algorithms(Catalog<TopKShape>& catalog) {
  catalog.offer(TeamSelect{.lanes = 4, .items = 4});
  catalog.offer(TeamSelect{.lanes = 8, .items = 8});
  catalog.offer(TeamSelect{.lanes = 32, .items = 8});
  catalog.offer(FilterSelect{.threads = 64, .capacity = 256});
  catalog.offer(FilterSelect{.threads = 256, .capacity = 512});
  catalog.offer(FilterSelect{.threads = 512, .capacity = 2048});
  catalog.offer(RadixSelect{});
  offer_last_resort(catalog);
}

}  // namespace accy::sort
