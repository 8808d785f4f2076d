// CUDA's candidates. Their models count the instructions that a thread spends.
#include <numeric>

#include "families/common/cuda_effort.hpp"
#include "families/scan/problem.hpp"

namespace accy::scan {
namespace {

constexpr Index kPackBytes = 16;

// A launch whose blocks each take some steps of load, scan and store, one after another.
struct Pass {
  Index blocks = 1;
  int threads = 0;
  int registers = 0;
  Index shared_bytes = 0;
  Index items = 0;  // of a thread, in a step
  Index steps = 1;
  double step_instructions = 0;  // of a thread, beside the work on its items
  double step_round_trips = 2;   // a load, and a store
  double step_exchanges = 0;
  double bytes = 0;

  Geometry geometry() const { return {std::min(blocks, kMaxBlocks), threads}; }

  double ns(const Shape& shape) const {
    const double per_item = 2 * shape.operation.combine.cost() + (shape.segmented ? 4 : 0) +
                            (shape.widest() < 4 ? 3 : 0);
    const auto count = double(steps);
    return CudaEffort{.blocks = blocks,
                      .threads = threads,
                      .registers = registers,
                      .shared_bytes = shared_bytes,
                      .bytes = bytes,
                      .instructions = count * (step_instructions + per_item * double(items)),
                      .round_trips = count * step_round_trips,
                      .exchanges = count * step_exchanges}
        .ns(shape.device);
  }
};

// Of what cuda_partial.cuh calls a Partial.
Index partial_bytes(const Shape& shape) {
  return bytes_of(shape.operation.accumulator) * (shape.operation.is_float_product() ? 2 : 1);
}

// The ticket counter and the statuses of cuda_status.cuh.
struct Statuses {
  static constexpr Index kTicketBytes = 128;  // a cache line of its own

  static Index bytes_each(const Shape& shape) {
    return 8 * ceil_div(partial_bytes(shape) * (shape.operation.is_float_sum() ? 2 : 1), 4);
  }

  static void provide(const Shape& shape, Index count, KernelBuilder& kernel, Program& program) {
    const Index bytes = kTicketBytes + count * bytes_each(shape);
    const BufferRef state = program.scratch(bytes);
    program.steps.emplace_back(Fill{.buffer = state, .bytes = bytes});
    kernel.pointer("tickets", "u32", state).pointer("statuses", "u64", state + kTicketBytes);
  }
};

// The tiles of kernels/cuda/tile.cuh.
struct Tiling {
  Tiling(const Shape& shape, Index thread_bytes)
      : width(kPackBytes / shape.widest()),
        packs(thread_bytes / kPackBytes),
        direction(shape.rows.steps[Shape::kOut] == -1 ? -1 : 1),
        origin(direction < 0 ? shape.length() - round_up(shape.length(), width) : 0),
        extent(shape.length() - origin) {}

  Index width;  // elements in a pack
  Index packs;  // of a thread
  Index direction;
  Index origin;  // where the first tile starts: before position 0, if that aligns a reversed row
  Index extent;  // from there to the row's end

  Index items() const { return width * packs; }

  Pass pass(const Shape& shape, Index blocks, int threads, Index steps) const {
    const bool whole = shape.aligned && shape.direction() != 0;
    return {.blocks = blocks,
            .threads = threads,
            .registers = shape.operation.is_float_sum() ? 48 : 40,
            // With the gaps, and what the driver keeps for each block.
            .shared_bytes = threads * packs * kPackBytes * 9 / 8 + 1024,
            .items = items(),
            .steps = steps,
            .step_instructions = double(100 + 10 * packs + (whole ? 0 : 20 * items())),
            .bytes = shape.traffic_along(kCudaSectorBytes)};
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
             : shape.unfit_to_regroup();
}

// One pass, in which a block takes a tile and waits for the totals of earlier ones.
struct CudaLookback {
  static constexpr Index kLeastBackoffNs = 40;

  int threads = 0;
  Index bytes = 0;  // of a thread
  bool always_in_order = false;
  // Between two polls of the earlier tiles' statuses. A longer wait leaves more of L2 to the data.
  Index backoff_ns = kLeastBackoffNs;

  std::string name() const {
    return formatted("{}_{}x{}b{}", always_in_order ? "ordered" : "lookback", threads, bytes,
                     backoff_ns == kLeastBackoffNs ? "" : formatted("_{}ns", backoff_ns));
  }
  bool in_order(const Shape& shape) const { return always_in_order || !shape.operation.exact(); }

  Index tiles_per_row(const Shape& shape) const {
    const Tiling tiling(shape, bytes);
    return ceil_div(tiling.extent, threads * tiling.items());
  }

  std::string unfit(const Shape& shape) const {
    if (shape.segmented && Tiling(shape, bytes).items() > 64)
      return "has too many heads for a thread";
    if (tiles_per_row(shape) > kMaxBlocks / shape.count())
      return "needs more blocks than a grid has";
    return unfit_for_blocks(shape, threads);
  }

  Pass pass(const Shape& shape) const {
    Pass pass = Tiling(shape, bytes).pass(shape, shape.count() * tiles_per_row(shape), threads, 1);
    // The ticket and the look-back, which goes further the more tiles are under way.
    const auto windows =
        double(std::min<Index>(tiles_per_row(shape), 1024 * 1024 / (threads * bytes))) /
        kWarpThreads;
    pass.step_round_trips += 1 + windows * (in_order(shape) ? 1.8 : 0.8);
    return pass;
  }
  // The model knows what a back-off costs the last tile. Only the tuner can tell what it saves.
  double predict(const Shape& shape) const {
    return fill_ns(shape.device) + pass(shape).ns(shape) + double(backoff_ns) / 2;
  }

  Program lower(const Shape& shape) const {
    Program program;
    KernelBuilder kernel =
        Tiling(shape, bytes).kernel(shape, "scan/kernels/cuda/lookback.cu", threads);
    kernel.flag("kInOrder", in_order(shape))
        .index("backoff_ns", backoff_ns)
        .index("tiles_per_row", tiles_per_row(shape));
    Statuses::provide(shape, pass(shape).blocks, kernel, program);
    program.steps.emplace_back(kernel.launch(pass(shape).geometry()));
    return program;
  }
};

// A block for each row, or with `split` for each of its spans.
struct CudaSpans {
  static constexpr int kThreads = 256;
  static constexpr Index kBytes = 64;  // of a thread
  // Enough to fill any device. It is not taken from the device, which must not decide the bits.
  static constexpr Index kTargetBlocks = 1024;

  bool split = false;

  std::string name() const {
    return formatted("{}_{}x{}b", split ? "two_pass" : "block", kThreads, kBytes);
  }

  static Index tile(const Shape& shape) { return kThreads * Tiling(shape, kBytes).items(); }
  static Index tiles(const Shape& shape) {
    return ceil_div(Tiling(shape, kBytes).extent, tile(shape));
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
    Pass pass = Tiling(shape, kBytes).pass(shape, blocks, kThreads, tiles_per_span(shape));
    pass.step_exchanges = 8;
    if (!write) pass.bytes /= 2;
    return pass;
  }
  double predict(const Shape& shape) const {
    return pass(shape, true).ns(shape) + (spans(shape) > 1 ? pass(shape, false).ns(shape) : 0);
  }

  Program lower(const Shape& shape) const {
    const bool two_passes = spans(shape) > 1;
    const Index total_bytes = partial_bytes(shape) + bytes_of(shape.operation.accumulator);
    Program program;
    const BufferRef totals = two_passes
                                 ? program.scratch(shape.count() * spans(shape) * total_bytes)
                                 : shape.starts[Shape::kOut];  // never touched
    for (const bool write : {false, true}) {
      if (!write && !two_passes) continue;
      program.steps.emplace_back(Tiling(shape, kBytes)
                                     .kernel(shape, "scan/kernels/cuda/spans.cu", kThreads)
                                     .flag("kWrite", write)
                                     .pointer("totals", "void", totals)
                                     .index("spans", spans(shape))
                                     .index("span_length", tiles_per_span(shape) * tile(shape))
                                     .launch(pass(shape, write).geometry()));
    }
    return program;
  }
};

// A warp, or part of one, for each row.
struct CudaTeams {
  static constexpr int kThreads = 128;

  int lanes = 0;
  Index bytes = 0;  // of a lane

  std::string name() const { return formatted("team_{}x{}b", lanes, bytes); }

  std::string unfit(const Shape& shape) const {
    const Index longest = lanes == kWarpThreads ? 65536 : 1024;
    if (shape.length() > longest) return formatted("needs rows of at most {} elements", longest);
    return shape.unfit_to_regroup();
  }

  Pass pass(const Shape& shape) const {
    const Tiling tiling(shape, bytes);
    return tiling.pass(shape, ceil_div(shape.count(), kThreads / lanes), kThreads,
                       ceil_div(tiling.extent, lanes * tiling.items()));
  }
  double predict(const Shape& shape) const { return pass(shape).ns(shape); }

  Program lower(const Shape& shape) const {
    return {{Tiling(shape, bytes)
                 .kernel(shape, "scan/kernels/cuda/teams.cu", kThreads)
                 .constant("kLanes", lanes)
                 .launch(pass(shape).geometry())}};
  }
};

// The rows that a thread of kernels/cuda/columns.cu can take by one access: a pack of them, or else
// one.
Index rows_in_pack(const Shape& shape) {
  const Index width = kPackBytes / shape.widest();
  if (!shape.has_contiguous_columns() || shape.columns() % width != 0) return 1;
  for (int t = 0; t < 3; ++t) {
    if (shape.column_stride(t) == 0) continue;
    const Dims& strides = shape.rows.walk.strides[t];
    const Index along = std::gcd(shape.alignments[t], shape.rows.steps[t]);
    if (std::accumulate(strides.begin(), strides.end() - 1, along, std::gcd<Index, Index>) < width)
      return 1;
  }
  return width;
}

// Neighbouring threads take neighbouring rows.
struct CudaScanColumns {
  int packs = 0;   // of rows, in a block's strip
  int slices = 0;  // the threads that share the length of a pack
  bool looks_back = false;

  // It decides the order of joins, so it may not depend on alignment.
  static Index items(const Shape& shape) { return shape.widest() == 1 ? 4 : 8; }
  // Single rows take more threads, to fill their sectors.
  int across(const Shape& shape) const {
    return rows_in_pack(shape) == 1 && slices > 1 ? 2 * packs : packs;
  }
  Index strip_rows(const Shape& shape) const { return across(shape) * rows_in_pack(shape); }
  Index strips(const Shape& shape) const { return ceil_div(shape.count(), strip_rows(shape)); }
  Index tiles(const Shape& shape) const { return ceil_div(shape.length(), slices * items(shape)); }

  std::string name() const {
    return formatted("{}_{}x{}", looks_back ? "strips" : "columns", packs, slices);
  }

  std::string unfit(const Shape& shape) const {
    if (shape.count() < 2) return "needs several rows";
    const Index least = items(shape) * (looks_back ? slices : 1);
    if (slices > 1 && shape.length() <= least) return formatted("needs rows over {} long", least);
    if (looks_back && tiles(shape) > kMaxBlocks / strips(shape)) {
      return "needs more blocks than a grid has";
    }
    return slices > 1 ? shape.unfit_to_regroup() : "";
  }

  Pass pass(const Shape& shape) const {
    const Index width = rows_in_pack(shape);
    const Index blocks = strips(shape) * (looks_back ? tiles(shape) : 1);
    // Each step of a look-back waits for the last, and there are more the fewer the strips.
    const double trips = !looks_back ? 0 : shape.operation.exact() ? 1 : 2;
    const double depth = trips * (2 + 16 / double(strips(shape)));
    const double statuses = double(blocks * strip_rows(shape) * Statuses::bytes_each(shape));
    // Fewer neighbours than fill a sector waste the rest of it.
    const Index waste = ceil_div(kCudaSectorBytes, strip_rows(shape) * shape.widest());
    return {.blocks = blocks,
            .threads = across(shape) * slices,
            .registers = width > 1 ? 72 : 40,
            .items = items(shape) * width,
            .steps = looks_back ? 1 : tiles(shape),
            .step_instructions = double(40 + 8 * items(shape)),
            .step_round_trips = 2 + 0.8 * depth,
            .step_exchanges = (looks_back ? 1 : 0.5) * slices,
            .bytes = shape.traffic_across(kCudaSectorBytes) * double(waste) +
                     (looks_back ? 2 * statuses : 0)};
  }
  double predict(const Shape& shape) const {
    return (looks_back ? fill_ns(shape.device) : 0) + pass(shape).ns(shape);
  }

  Program lower(const Shape& shape) const {
    Program program;
    KernelBuilder kernel = shape.kernel("scan/kernels/cuda/columns.cu");
    kernel.constant("kAcross", across(shape))
        .constant("kSlices", slices)
        .constant("kItems", items(shape))
        .constant("kWidth", rows_in_pack(shape))
        .flag("kSharedHeads", shape.segmented && shape.column_stride(Shape::kHeads) == 0)
        .flag("kLookBack", looks_back)
        .flag("kInOrder", !shape.operation.exact())
        .index("strips", strips(shape))
        .index("tiles", tiles(shape));
    if (looks_back) {
      Statuses::provide(shape, pass(shape).blocks * strip_rows(shape), kernel, program);
    } else {
      const BufferRef untouched = shape.starts[Shape::kOut];
      kernel.pointer("tickets", "u32", untouched).pointer("statuses", "u64", untouched);
    }
    program.steps.emplace_back(kernel.launch(pass(shape).geometry()));
    return program;
  }
};

constexpr CudaScanColumns kThreadPerRow{.packs = 128, .slices = 1};

// The tuner checks candidates against the last resort, so it may not be slow for any shape.
struct CudaGeneralScan {
  static constexpr CudaSpans kLongRows{.split = true};
  static bool takes_rows_whole(const Shape& shape) {
    return shape.length() <= 1024 || !shape.regroups();
  }

  std::string name() const { return "general"; }
  std::string unfit(const Shape& /*shape*/) const { return ""; }
  double predict(const Shape& shape) const {
    return takes_rows_whole(shape) ? kThreadPerRow.predict(shape) : kLongRows.predict(shape);
  }
  Program lower(const Shape& shape) const {
    return takes_rows_whole(shape) ? kThreadPerRow.lower(shape) : kLongRows.lower(shape);
  }
};

}  // namespace

void offer_cuda_algorithms(Catalog<Shape>& catalog) {
  catalog.offer(CudaLookback{.threads = 128, .bytes = 64});
  catalog.offer(CudaLookback{.threads = 256, .bytes = 64});
  for (const Index backoff_ns : {CudaLookback::kLeastBackoffNs, Index{350}, Index{900}}) {
    catalog.offer(CudaLookback{.threads = 256, .bytes = 128, .backoff_ns = backoff_ns});
  }
  catalog.offer(CudaLookback{.threads = 256, .bytes = 128, .always_in_order = true});
  catalog.offer(CudaSpans{.split = false});
  catalog.offer(CudaSpans{.split = true});
  catalog.offer(CudaTeams{.lanes = 8, .bytes = 16});
  catalog.offer(CudaTeams{.lanes = kWarpThreads, .bytes = 64});
  catalog.offer(CudaScanColumns{.packs = 16, .slices = 16});
  catalog.offer(CudaScanColumns{.packs = 8, .slices = 32});
  catalog.offer(CudaScanColumns{.packs = 16, .slices = 16, .looks_back = true});
  catalog.offer(kThreadPerRow);
  catalog.offer(CudaGeneralScan{});
}

}  // namespace accy::scan
