// CUDA's candidates for sorting rows that a warp or a block can hold. Their models count the
// instructions that a thread spends on each key.
#include <algorithm>
#include <bit>

#include "families/sort/cuda/block.hpp"

namespace accy::sort {
namespace {

// Short rows, in registers.
struct WarpSort {
  static constexpr int kThreads = 64;
  static constexpr int kWarps = kThreads / kWarpThreads;

  int items;

  // Of what the network compares.
  static int item_registers(const Shape& shape) {
    return registers_for(shape.key_bytes + (shape.stable() ? 2 : 0));
  }
  int row_bits(const Shape& shape) const {
    return std::max(shape.position_bits(), std::countr_zero(static_cast<unsigned>(items)));
  }
  Index blocks(const Shape& shape) const {
    return ceil_div(shape.rows, kWarps * (kWarpThreads * items >> row_bits(shape)));
  }
  Block block(const Shape& shape) const {
    const Index slot_bytes = shape.key_bytes + (shape.stable() ? 2 : 0) +
                             (shape.form == Form::values ? shape.value_bytes : 0);
    return {kThreads, kWarps * ((kWarpThreads + 1) * items * slot_bytes + kSharedSlack),
            32 + 3 * items * item_registers(shape) / 2};
  }

  std::string name() const { return formatted("warp_{}", items); }

  std::string unfit(const Shape& shape) const {
    if (items * item_registers(shape) > 64) return "has too few registers for such keys";
    const std::string reason = longer_than(kWarpThreads * items, shape);
    return reason.empty() ? block(shape).unfit(shape.device, blocks(shape)) : reason;
  }

  double predict(const Shape& shape) const {
    const double lane_bits = std::countr_zero(static_cast<unsigned>(items));
    const double merges = row_bits(shape) - lane_bits;
    const double in_lane = lane_bits * (lane_bits + 1) / 2 + merges * lane_bits;
    const double across_lanes = merges * (merges + 1) / 2;
    const double per_key =
        (shape.dense() ? 25 : 45) + (in_lane + 3 * across_lanes) * (2 * item_registers(shape) - 1);
    return block(shape).time_ns(shape.device, {.blocks = blocks(shape),
                                               .bytes = shape.pass_bytes(),
                                               .instructions = 60 + items * per_key,
                                               .round_trips = waves(items, 8)});
  }

  Program lower(const Shape& shape) const {
    KernelBuilder kernel = shape.kernel("cuda/warp.cu");
    kernel.flag("kDense", shape.dense())
        .index("row_bits", row_bits(shape))
        .index("length_inverse", ceil_div(Index{1} << 20, shape.length));
    return shape.program(block(shape).launch(kernel, items, blocks(shape)));
  }
};

// A row in each block's shared memory.
struct BlockSort {
  int threads;
  int items;

  Block block(const Shape& shape) const {
    const Index slot_bytes = shape.key_bytes + (shape.stable() ? 2 : 0);
    return {threads, rank_bytes(threads) + slot_bytes * threads * items,
            40 + items * (1 + registers_for(slot_bytes))};
  }

  std::string name() const { return formatted("block_{}x{}", threads, items); }

  std::string unfit(const Shape& shape) const {
    const std::string reason = longer_than(Index{threads} * items, shape);
    return reason.empty() ? block(shape).unfit(shape.device, shape.rows) : reason;
  }

  double predict(const Shape& shape) const {
    const auto passes = double(shape.key_bytes);
    const double per_pass = 120 + 4 * items + 55 * waves(shape.length, threads);
    return block(shape).time_ns(shape.device, {.blocks = shape.rows,
                                               .bytes = shape.pass_bytes(),
                                               .instructions = 15 * items + passes * per_pass,
                                               .exchanges = 16 * passes});
  }

  Program lower(const Shape& shape) const {
    KernelBuilder kernel = shape.kernel("cuda/block.cu");
    return shape.program(block(shape).launch(kernel, items, shape.rows));
  }
};

}  // namespace

void offer_cuda_short_rows(Catalog<Shape>& catalog) {
  for (const int items : {2, 8, 32}) catalog.offer(WarpSort{items});
  catalog.offer(BlockSort{.threads = 256, .items = 8});
  catalog.offer(BlockSort{.threads = 512, .items = 16});
}

}  // namespace accy::sort
