// CUDA's candidates. Their models count the instructions that a thread spends on each key.
#include <algorithm>
#include <bit>

#include "families/common/cost.hpp"
#include "families/sort/cuda_block.hpp"
#include "families/sort/shape.hpp"

namespace accy::sort {
namespace {

constexpr int kWarp = 32;
constexpr Index kBuckets = 256;
// Room for alignment and a few lone words in a kernel's shared memory.
constexpr Index kSharedSlack = 192;

int registers_for(Index bytes) { return static_cast<int>(ceil_div(bytes, 4)); }

// TileRanks of kernels/cuda_rank.cuh.
Index rank_bytes(int threads) { return threads / kWarp * kBuckets * 4 + kSharedSlack; }

std::string longer_than(Index most, const Shape& shape) {
  return shape.length > most ? formatted("takes rows of up to {} keys", most) : "";
}

// Short rows, in registers.
struct WarpSort {
  static constexpr int kThreads = 64;
  static constexpr int kWarps = kThreads / kWarp;

  int items;

  // Of what the network compares.
  static int item_registers(const Shape& shape) {
    return registers_for(shape.key_bytes + (shape.stable() ? 2 : 0));
  }
  int row_bits(const Shape& shape) const {
    return std::max(shape.position_bits(), std::countr_zero(static_cast<unsigned>(items)));
  }
  Index blocks(const Shape& shape) const {
    return ceil_div(shape.rows, kWarps * (kWarp * items >> row_bits(shape)));
  }
  Block block(const Shape& shape) const {
    const Index slot_bytes = shape.key_bytes + (shape.stable() ? 2 : 0) +
                             (shape.form == Form::values ? shape.value_bytes : 0);
    return {kThreads, kWarps * ((kWarp + 1) * items * slot_bytes + kSharedSlack),
            32 + 3 * items * item_registers(shape) / 2};
  }

  std::string name() const { return formatted("warp_{}", items); }

  std::string unfit(const Shape& shape) const {
    if (items * item_registers(shape) > 64) return "has too few registers for such keys";
    const std::string reason = longer_than(kWarp * items, shape);
    return reason.empty() ? block(shape).unfit(shape.device, blocks(shape)) : reason;
  }

  double predict(const Shape& shape) const {
    const double lane_bits = std::countr_zero(static_cast<unsigned>(items));
    const double merges = row_bits(shape) - lane_bits;
    const double in_lane = lane_bits * (lane_bits + 1) / 2 + merges * lane_bits;
    const double across_lanes = merges * (merges + 1) / 2;
    const double per_key =
        (shape.dense() ? 25 : 45) + (in_lane + 3 * across_lanes) * (2 * item_registers(shape) - 1);
    return block(shape).time_ns(shape.device, blocks(shape), 60 + items * per_key,
                                600.0 * ceil_div(items, 8), shape.pass_bytes());
  }

  Program lower(const Shape& shape) const {
    KernelBuilder kernel = shape.kernel("cuda_warp.cu");
    kernel.flag("kDense", shape.dense())
        .index("row_bits", row_bits(shape))
        .index("length_inverse", ceil_div(Index{1} << 20, shape.length));
    Program program = shape.prologue();
    program.steps.emplace_back(block(shape).launch(kernel, items, blocks(shape)));
    return program;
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
    const auto passes = static_cast<double>(shape.key_bytes);
    const double per_pass = 120 + 4 * items + 55 * waves(shape.length, threads);
    return block(shape).time_ns(shape.device, shape.rows, 15 * items + passes * per_pass,
                                1200 + 400 * passes, shape.pass_bytes());
  }

  Program lower(const Shape& shape) const {
    KernelBuilder kernel = shape.kernel("cuda_block.cu");
    Program program = shape.prologue();
    program.steps.emplace_back(block(shape).launch(kernel, items, shape.rows));
    return program;
  }
};

// Long rows: a histogram, then a pass for each byte of the keys.
struct Onesweep {
  // Shorter rows would need more memory for their counters than for their keys.
  static constexpr Index kLeastLength = 2048;
  static constexpr int kHistogramThreads = 256;
  static constexpr int kHistogramItems = 8;

  int threads;
  int items;
  Index count_bytes = 4;

  Index tiles_per_row(const Shape& shape) const {
    return ceil_div(shape.length, Index{threads} * items);
  }
  Index tiles(const Shape& shape) const { return shape.rows * tiles_per_row(shape); }
  Block block(const Shape& shape) const {
    return {threads,
            rank_bytes(threads) + kBuckets * count_bytes +
                (shape.key_bytes + shape.value_bytes) * threads * items,
            32 + items * (1 + registers_for(std::max(shape.key_bytes, shape.value_bytes)) +
                          (shape.stable() ? 1 : 0))};
  }

  std::string name() const {
    return formatted("onesweep_{}x{}{}", threads, items, count_bytes == 8 ? "_long" : "");
  }

  std::string unfit(const Shape& shape) const {
    if (shape.length < kLeastLength) {
      return formatted("takes rows of at least {} keys", kLeastLength);
    }
    // A status keeps two bits for its state, and the last tile counts its empty places too.
    const std::string reason = longer_than((Index{1} << (8 * count_bytes - 2)) - 65536, shape);
    return reason.empty() ? block(shape).unfit(shape.device, tiles(shape)) : reason;
  }

  double predict(const Shape& shape) const {
    const DeviceInfo& device = shape.device;
    const auto passes = static_cast<double>(shape.key_bytes);
    const double histogram_ns =
        2 * device.launch_ns + traffic_ns(device, passes * shape.count(), tiles(shape));
    // A bucket's keys leave a tile together, and each end of that run wastes half a sector.
    const double wasted = static_cast<double>(tiles(shape)) * kBuckets * (shape.stable() ? 40 : 24);
    const double per_key = (shape.stable() ? 72 : 62) + (count_bytes == 8 ? 10 : 0);
    return histogram_ns + passes * block(shape).time_ns(device, tiles(shape), 250 + items * per_key,
                                                        4000, shape.pass_bytes() + wasted);
  }

  // A few blocks for each multiprocessor, each with no more keys than 32-bit counters can take.
  static Index histogram_stretch(const Shape& shape) {
    constexpr Index kStep = Index{kHistogramThreads} * kHistogramItems;
    const Index share = ceil_div(shape.rows * shape.length, 8 * Index{shape.device.units});
    return round_up(std::clamp<Index>(share, 4 * kStep, Index{1} << 30), kStep);
  }

  Program lower(const Shape& shape) const {
    const DType count_type = unsigned_type(count_bytes);
    const Index digits = shape.key_bytes;
    Program program = shape.prologue();

    const BufferRef claims = program.scratch(digits * 4);
    const BufferRef varying = program.scratch(shape.rows * 4);
    const BufferRef histograms = program.scratch(shape.rows * digits * kBuckets * count_bytes);
    const BufferRef statuses = program.scratch(tiles(shape) * kBuckets * count_bytes);
    program.steps.emplace_back(Fill{claims, program.scratch_bytes - claims.offset});

    const Index stretch = histogram_stretch(shape);
    const Index blocks_per_row = ceil_div(shape.length, stretch);
    program.steps.emplace_back(shape.kernel("cuda_histogram.cu")
                                   .type("Count", count_type)
                                   .constant("kThreads", kHistogramThreads)
                                   .constant("kItems", kHistogramItems)
                                   .pointer("histograms", "Count", histograms)
                                   .pointer("varying_digits", "u32", varying)
                                   .index("stretch", stretch)
                                   .index("blocks_per_row", blocks_per_row)
                                   .launch({shape.rows * blocks_per_row, kHistogramThreads}));

    // A lone pass needs no spare copy, nor keys for an argsort; but it cannot work in place.
    const bool lone_pass = digits == 1;
    const Arrays spare = lone_pass && !shape.in_place ? shape.out : shape.spare_copy(program);
    const Arrays to = lone_pass ? spare : shape.complete_output(program);
    for (Index digit = 0; digit < digits; ++digit) {
      KernelBuilder kernel = shape.kernel("cuda_onesweep.cu", shape.in, to);
      kernel.type("Count", count_type)
          .pointer("spare_keys", "Bits", spare.keys.buffer)
          .pointer("spare_values", "Value", spare.values.buffer)
          .pointer("histograms", "const Count", histograms)
          .pointer("varying_digits", "const u32", varying)
          .pointer("claims", "u32", claims)
          .pointer("statuses", "Count", statuses)
          .index("tiles_per_row", tiles_per_row(shape))
          .index("digit", digit);
      program.steps.emplace_back(block(shape).launch(kernel, items, tiles(shape)));
    }
    if (lone_pass && shape.in_place) shape.copy(spare, shape.out, program);
    return program;
  }
};

}  // namespace

void offer_cuda_algorithms(Catalog<Shape>& catalog) {
  for (const int items : {2, 8, 32}) catalog.offer(WarpSort{items});
  catalog.offer(BlockSort{.threads = 256, .items = 8});
  catalog.offer(BlockSort{.threads = 512, .items = 16});
  catalog.offer(Onesweep{.threads = 256, .items = 8});
  catalog.offer(Onesweep{.threads = 256, .items = 16});
  catalog.offer(Onesweep{.threads = 512, .items = 16});
  catalog.offer(Onesweep{.threads = 256, .items = 12, .count_bytes = 8});
}

}  // namespace accy::sort
