#include "families/common/cost.hpp"
#include "families/scan/shape.hpp"

namespace accy::scan {
namespace {

constexpr Index kMemorySectorBytes = 32;
constexpr double kMemoryTripCycles = 900;
constexpr double kLanesPerCycle = 64;  // what a multiprocessor sustains on integer instructions
constexpr int kWarpLanes = 32;

// A launch whose blocks each take some steps of load, scan and store, one after another.
struct Pass {
  Index blocks = 1;
  int threads = 0;
  Index items = 0;  // of a thread, in a step
  Index steps = 1;
  double step_instructions = 0;  // of a thread, beside the work on its items
  double step_wait_cycles = 0;   // beside the trip to memory
  double bytes = 0;

  Geometry geometry() const { return {std::min(blocks, kMaxBlocks), threads}; }

  double ns(const Shape& shape) const {
    const DeviceInfo& device = shape.device;
    const Index words = ceil_div(bytes_of(shape.operation.accumulator), 4);
    const auto registers = static_cast<int>(32 + items * words);
    const Index slots = device.units * resident_blocks(device, threads, 0, registers);
    const double per_item = 2 * shape.operation.combine.cost() + (shape.segmented ? 8 : 2);
    const double issue = waves(blocks, device.units) * threads / kLanesPerCycle *
                         (step_instructions + per_item * static_cast<double>(items));
    const double waiting = waves(blocks, slots) * (kMemoryTripCycles + step_wait_cycles);
    // Within a wave these overlap only in part.
    const double memory = traffic_ns(device, bytes, blocks);
    const double rest = cycles_ns(device, static_cast<double>(steps) * std::max(issue, waiting));
    return roofline_ns(device.launch_ns + 0.1 * std::min(memory, rest), memory, rest);
  }
};

// The tiles of cuda_tile.cuh.
struct Tiling {
  Tiling(const Shape& shape, Index thread_items)
      : width(16 / shape.widest()),
        packs(std::max<Index>(thread_items / width, 1)),
        direction(shape.rows.steps[Shape::kOut] == -1 ? -1 : 1),
        origin(direction < 0 ? shape.length() - round_up(shape.length(), width) : 0),
        extent(shape.length() - origin) {}

  Index width;
  Index packs;
  Index direction;
  Index origin;
  Index extent;

  Index items() const { return width * packs; }

  Pass pass(const Shape& shape, Index blocks, int threads, Index steps) const {
    const bool whole = shape.aligned && shape.direction() != 0;
    return {.blocks = blocks,
            .threads = threads,
            .items = items(),
            .steps = steps,
            .step_instructions = static_cast<double>(40 + 40 * packs + (whole ? 0 : 8 * items())),
            .bytes = shape.traffic_along(kMemorySectorBytes)};
  }

  KernelBuilder kernel(const Shape& shape, std::string_view file, int threads) const {
    KernelBuilder builder = shape.kernel(file);
    builder.constant("kThreads", threads)
        .constant("kWidth", width)
        .constant("kPacks", packs)
        .constant("kDirection", direction)
        .flag("kContiguous", shape.direction() != 0)
        .index("origin", origin);
    return builder;
  }
};

std::string unfit_for_blocks(const Shape& shape, int threads) {
  return shape.length() < threads && shape.count() > threads
             ? formatted("needs rows of at least {} elements, or few rows", threads)
             : "";
}

struct CudaLookback {
  int threads = 0;
  Index items = 0;

  std::string name() const { return formatted("lookback_{}x{}", threads, items); }

  Index tiles_per_row(const Shape& shape) const {
    return ceil_div(Tiling(shape, items).extent, threads * items);
  }

  std::string unfit(const Shape& shape) const {
    if (items * bytes_of(shape.operation.accumulator) > 128) return "needs too many registers";
    if (tiles_per_row(shape) > kMaxBlocks / shape.count())
      return "needs more blocks than a grid has";
    return unfit_for_blocks(shape, threads);
  }
  bool reproducible(const Shape& shape) const { return shape.operation.exact(); }

  Pass pass(const Shape& shape) const {
    Pass pass = Tiling(shape, items).pass(shape, shape.count() * tiles_per_row(shape), threads, 1);
    pass.step_wait_cycles = 1000;  // the ticket and the look-back
    return pass;
  }
  // Clearing the statuses is most of a launch.
  double predict(const Shape& shape) const {
    return 0.6 * shape.device.launch_ns + pass(shape).ns(shape);
  }

  Program lower(const Shape& shape) const {
    constexpr Index kTicketBytes = 128;  // a cache line of its own
    const Index status_bytes = bytes_of(shape.operation.accumulator) == 8 ? 16 : 8;
    const Index bytes = kTicketBytes + pass(shape).blocks * status_bytes;
    Program program;
    const BufferRef state = program.scratch(bytes);
    program.steps = {Fill{.buffer = state, .bytes = bytes},
                     Tiling(shape, items)
                         .kernel(shape, "scan/kernels/cuda_lookback.cu", threads)
                         .pointer("tickets", "u32", state)
                         .pointer("statuses", "u64", state + kTicketBytes)
                         .index("tiles_per_row", tiles_per_row(shape))
                         .launch(pass(shape).geometry())};
    return program;
  }
};

// A block for each row, or with `split` for each of its spans.
struct CudaSpans {
  static constexpr int kThreads = 256;
  static constexpr Index kItems = 16;
  // Enough to fill any device. It is not taken from the device, which must not decide the bits.
  static constexpr Index kTargetBlocks = 1024;

  bool split = false;

  std::string name() const {
    return formatted("{}_{}x{}", split ? "two_pass" : "block", kThreads, kItems);
  }

  static Index tiles(const Shape& shape) {
    return ceil_div(Tiling(shape, kItems).extent, kThreads * kItems);
  }
  Index tiles_per_span(const Shape& shape) const {
    return ceil_div(tiles(shape), split ? ceil_div(kTargetBlocks, shape.count()) : 1);
  }
  Index spans(const Shape& shape) const { return ceil_div(tiles(shape), tiles_per_span(shape)); }

  std::string unfit(const Shape& shape) const {
    if (split && spans(shape) == 1) return "needs few rows, each longer than a tile";
    return unfit_for_blocks(shape, kThreads);
  }

  Pass pass(const Shape& shape, bool write) const {
    const Index blocks = shape.count() * (spans(shape) - (write ? 0 : 1));
    Pass pass = Tiling(shape, kItems).pass(shape, blocks, kThreads, tiles_per_span(shape));
    pass.step_wait_cycles = 200;
    if (!write) pass.bytes /= 2;
    return pass;
  }
  double predict(const Shape& shape) const {
    return pass(shape, true).ns(shape) + (spans(shape) > 1 ? pass(shape, false).ns(shape) : 0);
  }

  Program lower(const Shape& shape) const {
    const bool two_passes = spans(shape) > 1;
    const Index total_bytes = 2 * bytes_of(shape.operation.accumulator);
    Program program;
    const BufferRef totals = two_passes
                                 ? program.scratch(shape.count() * spans(shape) * total_bytes)
                                 : shape.starts[Shape::kOut];  // never touched
    for (const bool write : {false, true}) {
      if (!write && !two_passes) continue;
      program.steps.emplace_back(
          Tiling(shape, kItems)
              .kernel(shape, "scan/kernels/cuda_spans.cu", kThreads)
              .flag("kWrite", write)
              .pointer("totals", "void", totals)
              .index("spans", spans(shape))
              .index("span_length", tiles_per_span(shape) * kThreads * kItems)
              .launch(pass(shape, write).geometry()));
    }
    return program;
  }
};

struct CudaTeams {
  static constexpr int kThreads = 128;

  int lanes = 0;
  Index items = 0;  // at least one pack

  std::string name() const { return formatted("team_{}x{}", lanes, items); }

  std::string unfit(const Shape& shape) const {
    const Index longest = lanes == kWarpLanes ? 65536 : 1024;
    return shape.length() > longest ? formatted("needs rows of at most {} elements", longest) : "";
  }

  Pass pass(const Shape& shape) const {
    const Tiling tiling(shape, items);
    return tiling.pass(shape, ceil_div(shape.count(), kThreads / lanes), kThreads,
                       ceil_div(tiling.extent, lanes * tiling.items()));
  }
  double predict(const Shape& shape) const { return pass(shape).ns(shape); }

  Program lower(const Shape& shape) const {
    return {{Tiling(shape, items)
                 .kernel(shape, "scan/kernels/cuda_teams.cu", kThreads)
                 .constant("kLanes", lanes)
                 .launch(pass(shape).geometry())}};
  }
};

struct CudaScanColumns {
  int across = 0;
  int slices = 0;
  Index items = 0;

  std::string name() const { return formatted("columns_{}x{}x{}", across, slices, items); }

  std::string unfit(const Shape& shape) const {
    if (shape.count() < 2) return "needs several rows";
    if (slices > 1 && shape.length() <= items) return formatted("needs rows over {} long", items);
    return "";
  }

  Pass pass(const Shape& shape) const {
    return {.blocks = ceil_div(shape.count(), across),
            .threads = across * slices,
            .items = items,
            .steps = ceil_div(shape.length(), slices * items),
            .step_instructions = static_cast<double>(20 + 6 * items + 4 * slices),
            .step_wait_cycles = 10.0 * slices,
            // Fewer neighbours than fill a sector waste the rest of it.
            .bytes = shape.traffic_across(kMemorySectorBytes) *
                     static_cast<double>(ceil_div(kMemorySectorBytes, across * shape.widest()))};
  }
  double predict(const Shape& shape) const { return pass(shape).ns(shape); }

  Program lower(const Shape& shape) const {
    return {{shape.kernel("scan/kernels/cuda_columns.cu")
                 .constant("kAcross", across)
                 .constant("kSlices", slices)
                 .constant("kItems", items)
                 .launch(pass(shape).geometry())}};
  }
};

constexpr CudaScanColumns kThreadPerRow{.across = 128, .slices = 1, .items = 8};

// The tuner checks candidates against the last resort, so it may not be slow for any shape.
struct CudaGeneralScan {
  static constexpr CudaSpans kLongRows{.split = true};
  static bool has_short_rows(const Shape& shape) { return shape.length() <= 1024; }

  std::string name() const { return "general"; }
  std::string unfit(const Shape& /*shape*/) const { return ""; }
  double predict(const Shape& shape) const {
    return has_short_rows(shape) ? kThreadPerRow.predict(shape) : kLongRows.predict(shape);
  }
  Program lower(const Shape& shape) const {
    return has_short_rows(shape) ? kThreadPerRow.lower(shape) : kLongRows.lower(shape);
  }
};

}  // namespace

void offer_cuda_algorithms(Catalog<Shape>& catalog) {
  catalog.offer(CudaLookback{.threads = 128, .items = 16});
  catalog.offer(CudaLookback{.threads = 256, .items = 16});
  catalog.offer(CudaLookback{.threads = 256, .items = 32});
  catalog.offer(CudaSpans{.split = false});
  catalog.offer(CudaSpans{.split = true});
  catalog.offer(CudaTeams{.lanes = 8, .items = 4});
  catalog.offer(CudaTeams{.lanes = kWarpLanes, .items = 8});
  catalog.offer(CudaScanColumns{.across = 32, .slices = 16, .items = 16});
  catalog.offer(CudaScanColumns{.across = 8, .slices = 32, .items = 16});
  catalog.offer(kThreadPerRow);
  catalog.offer(CudaGeneralScan{});
}

}  // namespace accy::scan
