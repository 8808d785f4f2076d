// The CPU's candidates.
#include <bit>
#include <cmath>

#include "families/common/cpu_effort.hpp"
#include "families/common/short_rows.hpp"
#include "families/scan/problem.hpp"

namespace accy::scan {
namespace {

constexpr std::string_view kNeedsContiguousRows = "needs every tensor contiguous along the axis";
constexpr std::string_view kNeedsContiguousColumns =
    "needs every tensor contiguous along another axis";

std::string with_stream(std::string_view name, bool stream) {
  return formatted("{}{}", name, stream ? "_stream" : "");
}

Index lanes_of(const Shape& shape) {
  return shape.device.cpu.vector_bytes / bytes_of(part_type(shape.operation.accumulator));
}

// The instructions of one join. With segments it also blends, and keeps their flags.
double join_ops(const Shape& shape) {
  return shape.operation.combine.cost() + (shape.segmented ? 3 : 0);
}

// For one element that has to wait for the one before.
double serial_cycles(const Shape& shape) {
  return rates::scan_latency_cycles(shape.device) * join_ops(shape);
}

// For each vector of a transposed block: see kernels/cpu/block.hpp.
constexpr double kBlockShuffles = 5.5;
constexpr double kBlockJoins = 3.25;

// For one element of a whole vector. Narrow ones take a plain network, in which each step is a
// shuffle, a join and a blend.
double vector_cycles(const Shape& shape) {
  const DeviceInfo& device = shape.device;
  const double lanes = double(lanes_of(shape)) / vector_slots(device);
  const DType accumulator = shape.operation.accumulator;
  if (bytes_of(accumulator) < 4) {
    return (std::log2(lanes) + 1.5) * (join_ops(shape) + 2) / rates::scan_ops_per_cycle(device) /
           lanes;
  }
  // Floating-point joins share their pipes with the shuffles.
  const double per_cycle = is_floating(accumulator)
                               ? rates::scan_block_float_ops_per_cycle(device)
                               : rates::scan_block_integer_ops_per_cycle(device);
  return (kBlockShuffles + kBlockJoins * join_ops(shape)) / per_cycle / lanes;
}

// The share of the last-level cache that x and out would fill.
double cache_share(const Shape& shape) {
  const auto each = double(bytes_of(shape.in_type) + bytes_of(shape.out_type));
  return shape.elements() * each / double(shape.device.last_level_cache_bytes);
}

// Others use that cache too. But streaming what would have stayed loses more than the reverse.
bool fits_cache(const Shape& shape) { return cache_share(shape) <= 0.7; }

// An ordinary store reads its line first, which counts if that is in memory. Streaming saves that,
// except in place. Only the streaming kernels' predictions depend on being in place, so that the
// bits under `deterministic` do not.
double allocation_traffic(const Shape& shape, bool stream) {
  const double written = shape.elements() * double(bytes_of(shape.out_type));
  if (stream) return shape.in_place ? written : 0;
  return fits_cache(shape) ? 0 : written;
}

// The ends of a streamed run that is not whole lines are scanned singly, and their line is read.
double run_cycles(const Shape& shape, Index elements, bool stream) {
  if (!stream) return rates::scan_run_cycles(shape.device);
  const bool whole_lines = elements * bytes_of(shape.out_type) % kCacheLineBytes == 0;
  return (whole_lines ? rates::scan_streamed_run_cycles
                      : rates::scan_ragged_run_cycles)(shape.device);
}

KernelBuilder sweep_kernel(const Shape& shape, std::string_view file, Index direction,
                           bool stream) {
  KernelBuilder builder = shape.kernel(file);
  builder.constant("kDirection", direction).flag("kStream", stream);
  return builder;
}

// A chunk is totalled without what precedes it.
std::string unfit_for_chunks(const Shape& shape) {
  if (!shape.operation.is_float_product()) return shape.unfit_to_regroup();
  return "a chunk's product could overflow where the running product does not";
}

// What kernels/cpu/chunks.hpp needs.
struct Chunking {
  Index positions;
  Index bytes;
  Index count;
  Index slot_bytes;

  Program program(KernelBuilder kernel, Index tasks, Program program = {}) const {
    kernel.constant("kSlotBytes", slot_bytes)
        .pointer("slots", "void", program.scratch(count * slot_bytes))
        .index("chunk", positions)
        .index("chunk_bytes", bytes)
        .index("tasks", tasks);
    program.steps.emplace_back(kernel.launch());
    return program;
  }
};

Index planes_of(const Shape& shape) { return shape.count() / shape.columns(); }

// A launch whose walk covers the planes: the sets of rows that lie side by side.
KernelBuilder plane_kernel(const Shape& shape, std::string_view file, bool stream) {
  const Walk& rows = shape.rows.walk;
  std::vector<Dims> strides;
  strides.reserve(rows.strides.size());
  for (const Dims& tensor : rows.strides) strides.push_back(without_axis(tensor, rows.rank() - 1));
  KernelBuilder builder =
      shape.kernel(file, fold(without_axis(rows.sizes, rows.rank() - 1), strides));
  builder.flag("kStream", stream)
      .flag("kSharedHeads", shape.column_stride(Shape::kHeads) == 0)
      .index("columns", shape.columns());
  return builder;
}

// A thread for each row. Without `vector` it takes any strides, and is the last resort. Here and
// below, `stream` writes past the caches.
struct CpuScanRows {
  bool vector = false;
  bool stream = false;

  std::string name() const { return vector ? with_stream("rows", stream) : "general"; }

  std::string unfit(const Shape& shape) const {
    if (!vector) return "";
    return shape.direction() == 0 ? std::string(kNeedsContiguousRows) : shape.unfit_to_regroup();
  }
  // Streaming groups the ends of a row in another way, and its choice depends on being in place.
  bool reproducible(const Shape& shape) const { return !stream || shape.operation.exact(); }

  CpuEffort effort(const Shape& shape) const {
    const Index singles = vector ? shape.length() % 4 : shape.length();
    const Index fours = vector ? shape.length() % lanes_of(shape) / 4 : 0;
    const double start = vector ? run_cycles(shape, shape.length(), stream)
                                : rates::scan_general_row_cycles(shape.device);
    const double row = start + double(singles + fours) * serial_cycles(shape) +
                       double(shape.length() - singles) * vector_cycles(shape);
    return {.cycles = row * double(shape.count()),
            .bytes = shape.traffic_along(kCacheLineBytes) + allocation_traffic(shape, stream),
            .cacheable = !stream && fits_cache(shape),
            .pieces = shape.count()};
  }
  double predict(const Shape& shape) const { return effort(shape).ns(shape.device); }

  // Floating rows of under four blocks have a kernel of their own, so that neither is slow to
  // compile.
  Index length_below(const Shape& shape) const {
    const Operation& operation = shape.operation;
    if (!vector || stream || !(operation.is_float_sum() || operation.is_float_product())) return 0;
    const Index block = 16 / bytes_of(operation.accumulator) * lanes_of(shape);
    return shape.length() < 4 * block ? 4 * block : 0;
  }

  Program lower(const Shape& shape) const {
    const std::string_view file = is_complex(shape.operation.accumulator)
                                      ? "scan/kernels/cpu/loop.cpp"
                                      : "scan/kernels/cpu/rows.cpp";
    return {{sweep_kernel(shape, file, vector ? shape.direction() : 0, stream)
                 .constant("kLengthBelow", length_below(shape))
                 .index("tasks", effort(shape).tasks(shape.device))
                 .launch()}};
  }
};

// Many short rows, one in each vector lane.
struct CpuScanLanes {
  // A floating sum rounds its first term once for each of the others.
  static constexpr Index kLongest = 160;

  std::string name() const { return "lanes"; }

  static ShortRows rows(const Shape& shape) {
    return {shape.length(), shape.operation.accumulator,
            shape.column_stride(Shape::kX) == shape.length() &&
                shape.column_stride(Shape::kOut) == shape.length()};
  }

  std::string unfit(const Shape& shape) const {
    if (shape.direction() == 0) return std::string(kNeedsContiguousRows);
    if (shape.segmented) return "needs rows without heads";
    if (shape.rows.walk.rank() > 1) return "needs evenly spaced rows";
    if (shape.length() > kLongest) return formatted("needs rows of up to {}", kLongest);
    return rows(shape).fit() ? "" : "needs real rows of over 16 bytes, or end to end";
  }

  CpuEffort effort(const Shape& shape) const {
    const DeviceInfo& device = shape.device;
    const Index singles = shape.count() % lanes_of(shape);
    const Index groups = shape.count() / lanes_of(shape);
    // A vector is loaded and stored in pieces.
    const double ops = 2 * rows(shape).shuffles() + 2 + join_ops(shape);
    const double column = ops / rates::scan_ops_per_cycle(device) * vector_slots(device);
    return {.cycles = double(groups * rows(shape).columns()) * column +
                      double(singles * shape.length()) * serial_cycles(shape),
            .bytes = shape.traffic_along(kCacheLineBytes) + allocation_traffic(shape, false),
            .cacheable = fits_cache(shape),
            .pieces = std::max<Index>(groups, 1)};
  }
  double predict(const Shape& shape) const { return effort(shape).ns(shape.device); }

  Program lower(const Shape& shape) const {
    return {{shape.kernel("scan/kernels/cpu/lanes.cpp")
                 .constant("kDirection", shape.direction())
                 .constant("kLength", rows(shape).whole() ? shape.length() : 0)
                 .index("tasks", effort(shape).tasks(shape.device))
                 .launch()}};
  }
};

// Long rows, each shared among the threads.
struct CpuScanChunks {
  static constexpr Index kSeamBytes = 32;

  Index kilobytes = 0;  // of accumulators
  bool stream = false;

  std::string name() const { return with_stream(formatted("chunks_{}k", kilobytes), stream); }

  Index chunk(const Shape& shape) const {
    return kilobytes * 1024 / bytes_of(shape.operation.accumulator);
  }
  Index chunks(const Shape& shape) const {
    return shape.count() * ceil_div(shape.length(), chunk(shape));
  }

  std::string unfit(const Shape& shape) const {
    if (shape.direction() == 0) return std::string(kNeedsContiguousRows);
    if (shape.length() <= chunk(shape)) return formatted("needs rows over {} long", chunk(shape));
    return unfit_for_chunks(shape);
  }
  bool reproducible(const Shape& shape) const { return !stream || shape.operation.exact(); }

  CpuEffort effort(const Shape& shape) const {
    const bool by_lanes = shape.operation.commutative() && !shape.segmented;
    const double totalling =
        by_lanes ? join_ops(shape) / double(lanes_of(shape)) : vector_cycles(shape);
    // The chunk, the next one and the output share the cache. Only a total by lanes overlaps the
    // scan.
    const bool spills = 4 * kilobytes * 1024 > shape.device.cpu.l2_bytes;
    const Rate& rereading = spills     ? rates::scan_chunks_spilled_factor
                            : by_lanes ? rates::scan_chunks_overlapped_factor
                                       : rates::scan_chunks_reread_factor;
    const double waiting = rates::scan_chunk_cycles(shape.device) * double(chunks(shape));
    return {.cycles = shape.elements() * (vector_cycles(shape) + totalling) + waiting +
                      rates::scan_chunks_call_cycles(shape.device),
            .bytes = rereading(shape.device) * shape.traffic_along(kCacheLineBytes) +
                     allocation_traffic(shape, stream),
            .cacheable = !stream && fits_cache(shape),
            .pieces = chunks(shape)};
  }
  double predict(const Shape& shape) const { return effort(shape).ns(shape.device); }

  Program lower(const Shape& shape) const {
    const Chunking chunking{chunk(shape), kilobytes * 1024, chunks(shape), kCacheLineBytes};
    Program program;
    KernelBuilder kernel =
        sweep_kernel(shape, "scan/kernels/cpu/chunks.cpp", shape.direction(), stream);
    kernel.constant("kSeamBytes", kSeamBytes)
        .pointer("seams", "void", program.scratch(chunks(shape) * kSeamBytes));
    return chunking.program(kernel, effort(shape).threads(shape.device), std::move(program));
  }
};

// Many rows that lie side by side, one in each vector lane.
struct CpuScanColumns {
  static constexpr Index kTotalsBytes = 16384;  // half of a small first-level cache
  static constexpr Index kStripStep = 64;       // whole cache lines of any type

  bool stream = false;

  std::string name() const { return with_stream("columns", stream); }

  std::string unfit(const Shape& shape) const {
    return shape.has_contiguous_columns() ? "" : std::string(kNeedsContiguousColumns);
  }

  static Index max_strip(const Shape& shape) {
    return kTotalsBytes / bytes_of(shape.operation.accumulator);
  }

  // A processor fetches past the end of its strip, and takes lines from the thread that has the
  // next. That costs most where the caches would otherwise keep up.
  Index least_strip_bytes(const Shape& shape) const {
    return !stream && cache_share(shape) <= 1 ? 8192 : 1024;
  }

  CpuEffort effort(const Shape& shape) const {
    const Index columns = shape.columns();
    const Index lanes = lanes_of(shape);
    const Index steps = columns / lanes + columns % lanes / 4 + columns % std::min<Index>(lanes, 4);
    const double joins =
        double(steps) * (join_ops(shape) + 4) / rates::scan_ops_per_cycle(shape.device);
    const double line = run_cycles(shape, columns, stream) + joins * vector_slots(shape.device);
    const Index strips =
        std::max<Index>(1, columns * bytes_of(shape.out_type) / least_strip_bytes(shape));
    return {.cycles = line * shape.elements() / double(columns),
            .bytes = shape.traffic_across(kCacheLineBytes) + allocation_traffic(shape, stream),
            .cacheable = !stream && fits_cache(shape),
            .pieces = planes_of(shape) * strips};
  }
  double predict(const Shape& shape) const { return effort(shape).ns(shape.device); }

  Program lower(const Shape& shape) const {
    // The wider a strip, the better hardware fetches ahead, so planes are cut no more than needed.
    const CpuEffort work = effort(shape);
    const Index cuts = round_up(ceil_div(shape.columns(), max_strip(shape)),
                                ceil_div(work.threads(shape.device), planes_of(shape)));
    return {{plane_kernel(shape, "scan/kernels/cpu/columns.cpp", stream)
                 .constant("kMaxStrip", max_strip(shape))
                 .index("strip", round_up(ceil_div(shape.columns(), cuts), kStripStep))
                 .index("tasks", work.tasks(shape.device))
                 .launch()}};
  }
};

// A few rows that lie side by side. With `chunked`, the threads share their length.
struct CpuScanBands {
  static constexpr Index kMostParts = 64;
  static constexpr Index kChunkBytes = 64 << 10;

  bool chunked = false;
  bool stream = false;

  std::string name() const { return with_stream(chunked ? "band_chunks" : "band", stream); }

  static Index width(const Shape& shape) {
    const auto columns = static_cast<std::uint64_t>(shape.columns());
    return std::min(lanes_of(shape), static_cast<Index>(std::bit_floor(columns)));
  }
  static Index parts(const Shape& shape) { return ceil_div(shape.columns(), width(shape)); }
  // Few sizes, so that few kernels serve all shapes.
  static Index most_parts(const Shape& shape) {
    const Index count = parts(shape);
    return count <= 2 ? count : count <= 4 ? 4 : count <= 16 ? 16 : kMostParts;
  }
  static Index chunk(const Shape& shape) {
    return round_up(kChunkBytes / (shape.columns() * bytes_of(shape.operation.accumulator)), 4);
  }
  Index pieces(const Shape& shape) const {
    return planes_of(shape) * (chunked ? ceil_div(shape.length(), chunk(shape)) : 1);
  }

  std::string unfit(const Shape& shape) const {
    if (!shape.has_contiguous_columns()) return std::string(kNeedsContiguousColumns);
    if (is_complex(shape.operation.accumulator)) return "needs real totals";
    if (shape.columns() < 2 || parts(shape) > kMostParts) {
      return formatted("needs from 2 to {} rows side by side", kMostParts * lanes_of(shape));
    }
    if (stream && shape.rows.steps[Shape::kOut] != shape.columns()) {
      return "needs to write out from end to end";
    }
    if (!chunked) return "";
    if (shape.length() <= chunk(shape)) return formatted("needs rows over {} long", chunk(shape));
    return unfit_for_chunks(shape);
  }

  CpuEffort effort(const Shape& shape) const {
    const DeviceInfo& device = shape.device;
    const double vectors =
        double(parts(shape)) * (width(shape) == lanes_of(shape) ? vector_slots(device) : 1);
    const double joins = vectors * (join_ops(shape) + 8) / rates::scan_ops_per_cycle(device);
    // Totalling overlaps no traffic, which shows most where the caches are the limit.
    const double rereading = !chunked            ? 1
                             : fits_cache(shape) ? rates::scan_band_cached_factor(device)
                                                 : rates::scan_band_reread_factor(device);
    const double chain =
        serial_cycles(shape) + (most_parts(shape) > 4 ? rates::scan_band_reload_cycles(device) : 0);
    const double line =
        std::max(chain, joins) + (chunked ? joins / 2 + 1 : 0) + (stream ? vectors : 0);
    const double per_piece =
        chunked ? rates::scan_chunk_cycles(device) : rates::scan_band_plane_cycles(device);
    return {.cycles = line * shape.elements() / double(shape.columns()) +
                      per_piece * double(pieces(shape)),
            .bytes = rereading * shape.traffic_across(kCacheLineBytes) +
                     allocation_traffic(shape, stream),
            .cacheable = !stream && fits_cache(shape),
            .pieces = pieces(shape)};
  }
  double predict(const Shape& shape) const { return effort(shape).ns(shape.device); }

  Program lower(const Shape& shape) const {
    KernelBuilder kernel = plane_kernel(shape, "scan/kernels/cpu/bands.cpp", stream);
    kernel.flag("kChunked", chunked)
        .constant("kWidth", width(shape))
        .constant("kParts", most_parts(shape));
    // A total has a value and a flag in each lane.
    const Index total_bytes =
        2 * most_parts(shape) * width(shape) * bytes_of(shape.operation.accumulator);
    const Chunking chunking{chunk(shape), kChunkBytes, chunked ? pieces(shape) : 0,
                            round_up(total_bytes + 4, kCacheLineBytes)};
    const CpuEffort work = effort(shape);
    return chunking.program(kernel,
                            chunked ? work.threads(shape.device) : work.tasks(shape.device));
  }
};

}  // namespace

void offer_cpu_algorithms(Catalog<Shape>& catalog) {
  for (const bool stream : {false, true}) {
    catalog.offer(CpuScanRows{.vector = true, .stream = stream});
    for (const Index kilobytes : {128, 32}) catalog.offer(CpuScanChunks{kilobytes, stream});
    for (const bool chunked : {false, true}) catalog.offer(CpuScanBands{chunked, stream});
    catalog.offer(CpuScanColumns{stream});
  }
  catalog.offer(CpuScanLanes{});
  catalog.offer(CpuScanRows{});
}

}  // namespace accy::scan
