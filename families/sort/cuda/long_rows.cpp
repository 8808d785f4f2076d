// CUDA's candidates for sorting rows that many blocks share.
#include <algorithm>

#include "families/sort/cuda/block.hpp"

namespace accy::sort {
namespace {

// Neighbouring rows that are sorted together.
struct Batch {
  Index first_row;
  Index rows;
};

// kernels/cuda/histogram.cu.
struct Histogram {
  // Shorter rows would need more memory for their counters than for their keys.
  static constexpr Index kLeastLength = 2048;
  static constexpr int kThreads = 256;
  static constexpr int kItems = 8;

  // A few blocks for each multiprocessor, each with no more keys than 32-bit counters can take.
  static Index stretch(const Shape& shape, Batch batch) {
    constexpr Index kStep = Index{kThreads} * kItems;
    const Index share = ceil_div(batch.rows * shape.length, 8 * Index{shape.device.units});
    return round_up(std::clamp<Index>(share, 4 * kStep, Index{1} << 30), kStep);
  }

  static std::string unfit(const Shape& shape) {
    return shape.length < kLeastLength ? formatted("takes rows of at least {} keys", kLeastLength)
                                       : "";
  }

  // Without the clearing of its counters.
  static double predict(const Shape& shape) {
    return CudaEffort{
        .blocks = ceil_div(shape.rows * shape.length, stretch(shape, {0, shape.rows})),
        .bytes = shape.input_bytes()}
        .ns(shape.device);
  }

  // Of that kernel, or of another that divides the rows as it does.
  static Launch launch(const Shape& shape, std::string_view file, Batch batch, Index count_bytes,
                       BufferRef histograms, BufferRef varying) {
    const Index blocks_per_row = ceil_div(shape.length, stretch(shape, batch));
    return shape.kernel(file)
        .type("Count", unsigned_type(count_bytes))
        .constant("kThreads", kThreads)
        .constant("kItems", kItems)
        .pointer("histograms", "Count", histograms)
        .pointer("varying_digits", "u32", varying)
        .index("first_row", batch.first_row)
        .index("stretch", stretch(shape, batch))
        .index("blocks_per_row", blocks_per_row)
        .launch({batch.rows * blocks_per_row, kThreads});
  }
};

// Long rows of bytes: a histogram, written out.
struct ByteCount {
  std::string name() const { return "count"; }

  std::string unfit(const Shape& shape) const {
    if (shape.stable() || shape.key_bytes > 1) return "takes only keys alone, of 1 byte";
    if (shape.rows > kMaxBlocks / 2) return formatted("needs more than {} blocks", kMaxBlocks);
    return Histogram::unfit(shape);
  }

  double predict(const Shape& shape) const {
    return fill_ns(shape.device) + 2 * Histogram::predict(shape);
  }

  Program lower(const Shape& shape) const {
    const Index count_bytes = shape.length >> 32 == 0 ? 4 : 8;
    Program program = shape.prologue;
    const BufferRef varying = program.scratch(shape.rows * 4);
    const BufferRef histograms = program.scratch(shape.rows * kByteBuckets * count_bytes);
    program.steps.emplace_back(Fill{varying, program.scratch_bytes - varying.offset});
    for (const char* file : {"cuda/histogram.cu", "cuda/count.cu"}) {
      program.steps.emplace_back(
          Histogram::launch(shape, file, {0, shape.rows}, count_bytes, histograms, varying));
    }
    return program;
  }
};

// Long rows: a histogram, then a pass for each byte of the keys.
struct Onesweep {
  // Past this much data, the workspace is at most one copy of it and that share more.
  static constexpr double kSmallBytes = 16 << 20;
  static constexpr double kCounterShare = 0.09;

  int threads;
  int items;
  Index count_bytes = 4;

  Index tiles_per_row(const Shape& shape) const {
    return ceil_div(shape.length, Index{threads} * items);
  }
  Index tiles(const Shape& shape) const { return shape.rows * tiles_per_row(shape); }
  // Of what travels with a key. A row's positions fit its counters.
  Index carried_bytes(const Shape& shape) const {
    return shape.form == Form::indices ? std::min(shape.value_bytes, count_bytes)
                                       : shape.value_bytes;
  }
  Block block(const Shape& shape) const {
    // A thread holds a ticket for each item, with first its key and then what travels with it.
    const int words = 1 + registers_for(std::max(shape.key_bytes, carried_bytes(shape)));
    const int others = shape.stable() && shape.key_bytes == 8 ? 40 : 32;
    const Index tile_bytes = (shape.key_bytes + carried_bytes(shape)) * threads * items;
    return Block{threads, rank_bytes(threads) + kByteBuckets * count_bytes + tile_bytes,
                 static_cast<int>(round_up(others + items * words, 8))}
        .with_all_registers();
  }

  // A lone pass cannot work in place, so it goes to a copy of all rows, and that is copied back.
  static bool copies_back(const Shape& shape) { return shape.key_bytes == 1 && shape.in_place; }

  // The scratch for each key between passes. An argsort of more than two needs a second buffer,
  // `home`, for its keys, or for its indices where those leave them the output.
  struct Copies {
    Index spare_key = 0;
    Index spare_value = 0;
    Index home = 0;
  };
  Copies copies(const Shape& shape) const {
    if (shape.key_bytes == 1) return {};
    const bool narrowed = carried_bytes(shape) < shape.value_bytes;
    const bool needs_home = shape.form == Form::indices && shape.key_bytes > 2;
    return {shape.key_bytes, carried_bytes(shape),
            !needs_home ? 0
            : narrowed  ? carried_bytes(shape)
                        : shape.key_bytes};
  }

  static double data_bytes(const Shape& shape) { return shape.pass_bytes() / 2; }
  // Of one row.
  double counter_bytes(const Shape& shape) const {
    return double(4 + (shape.key_bytes + tiles_per_row(shape)) * kByteBuckets * count_bytes);
  }

  // Rows take turns where that keeps the workspace within its bound.
  Index rows_at_once(const Shape& shape) const {
    const Copies each = copies(shape);
    const double row_bytes = counter_bytes(shape) +
                             double(shape.length * (each.spare_key + each.spare_value + each.home));
    const double allowed = std::max((1 + kCounterShare) * data_bytes(shape), kSmallBytes) -
                           (copies_back(shape) ? data_bytes(shape) : 0);
    const Index most = std::max<Index>(static_cast<Index>(allowed / row_bytes), 1);
    return ceil_div(shape.rows, ceil_div(shape.rows, most));
  }

  std::string name() const {
    return count_bytes == 8 ? "onesweep_long" : formatted("onesweep_{}x{}", threads, items);
  }

  std::string unfit(const Shape& shape) const {
    if (data_bytes(shape) > kSmallBytes &&
        counter_bytes(shape) > kCounterShare * data_bytes(shape)) {
      return "has too many counters for so long a row of such keys";
    }
    // A status keeps two bits for its state, and the last tile counts its empty places too.
    std::string reason = longer_than((Index{1} << (8 * count_bytes - 2)) - 65536, shape);
    if (reason.empty()) reason = Histogram::unfit(shape);
    return reason.empty() ? block(shape).unfit(shape.device, tiles(shape)) : reason;
  }

  double predict(const Shape& shape) const {
    const DeviceInfo& device = shape.device;
    const auto passes = double(shape.key_bytes);
    // A bucket's keys leave a tile together, and each end of that run wastes half a sector.
    const double wasted = double(tiles(shape)) * kByteBuckets * (shape.stable() ? 72 : 40);
    const double bytes =
        2 * shape.count() * double(shape.key_bytes + carried_bytes(shape)) + wasted;
    const double per_key = (shape.stable() ? 52 : 46) + (count_bytes == 8 ? 10 : 0);
    // Only some threads look after a bucket.
    const double instructions = 80 + 200.0 * kByteBuckets / threads + items * per_key;
    // The ticket, the keys, and a look-back of two steps. A block also idles while its tile moves,
    // which counts against one so large that it has a multiprocessor to itself.
    const CudaRates& rates = device.cuda.rates;
    const double moving_cycles = bytes / double(tiles(shape)) / rates.memory_bytes;
    const double round_trips = 4 + moving_cycles / rates.round_trip_cycles;
    const double pass = block(shape).time_ns(device, {.blocks = tiles(shape),
                                                      .bytes = bytes,
                                                      .instructions = instructions,
                                                      .round_trips = round_trips});
    const double batches = waves(shape.rows, rows_at_once(shape));
    return batches * fill_ns(device) + Histogram::predict(shape) + passes * pass +
           (batches - 1) * (passes + 1) * rates.launch_ns;
  }

  Program lower(const Shape& shape) const {
    const Index digits = shape.key_bytes;
    const Index rows = rows_at_once(shape);
    Program program = shape.prologue;

    const BufferRef claims = program.scratch(digits * 4);
    const BufferRef varying = program.scratch(rows * 4);
    const BufferRef histograms = program.scratch(rows * digits * kByteBuckets * count_bytes);
    const BufferRef statuses =
        program.scratch(rows * tiles_per_row(shape) * kByteBuckets * count_bytes);
    const Fill clearing{claims, program.scratch_bytes - claims.offset};

    const Arrays to = copies_back(shape) ? shape.spare_copy(program) : shape.out;
    const Copies each = copies(shape);
    const BufferRef spare_keys = program.scratch(rows * shape.length * each.spare_key);
    const BufferRef spare_values = program.scratch(rows * shape.length * each.spare_value);
    const BufferRef home = program.scratch(rows * shape.length * each.home);

    for (Index first_row = 0; first_row < shape.rows; first_row += rows) {
      const Batch batch{first_row, std::min(rows, shape.rows - first_row)};
      program.steps.emplace_back(clearing);
      program.steps.emplace_back(
          Histogram::launch(shape, "cuda/histogram.cu", batch, count_bytes, histograms, varying));
      for (Index digit = 0; digit < digits; ++digit) {
        KernelBuilder kernel = shape.kernel("cuda/onesweep.cu", shape.in, to, shape.length);
        kernel.type("Count", unsigned_type(count_bytes))
            .type("Carried", unsigned_type(carried_bytes(shape)))
            .pointer("spare_keys", "Bits", spare_keys)
            .pointer("spare_values", "Carried", spare_values)
            .pointer("home_keys", "Bits", home)
            .pointer("home_values", "Carried", home)
            .pointer("histograms", "const Count", histograms)
            .pointer("varying_digits", "const u32", varying)
            .pointer("claims", "u32", claims)
            .pointer("statuses", "Count", statuses)
            .index("first_row", first_row)
            .index("tiles_per_row", tiles_per_row(shape))
            .index("digit", digit);
        program.steps.emplace_back(
            block(shape).launch(kernel, items, batch.rows * tiles_per_row(shape)));
      }
    }
    if (copies_back(shape)) shape.copy(to, shape.out, program);
    return program;
  }
};

}  // namespace

void offer_cuda_algorithms(Catalog<Shape>& catalog) {
  const Shape& shape = catalog.shape();
  offer_cuda_short_rows(catalog);
  catalog.offer(Onesweep{.threads = 256, .items = 8});
  catalog.offer(Onesweep{.threads = 384, .items = 16});
  catalog.offer(Onesweep{.threads = 512, .items = 16});
  catalog.offer(Onesweep{.threads = 384, .items = 22});
  catalog.offer(Onesweep{.threads = 512, .items = 24});
  // A tile of 24 to 32 KiB fits every device, and outweighs its counters twelve times or more.
  const Index items = std::min<Index>(64 / (shape.key_bytes + shape.value_bytes), 24);
  catalog.offer(Onesweep{.threads = 512, .items = static_cast<int>(items), .count_bytes = 8});
  if (shape.form != Form::indices) catalog.offer(ByteCount{});
  offer_last_resort(catalog);
}

}  // namespace accy::sort
