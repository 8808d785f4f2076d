// The CPU's algorithms that read the factors where they lie, and its catalog.
#include "families/matmul/catalogs.hpp"
#include "families/matmul/cpu_packing.hpp"
#include "families/matmul/split.hpp"

namespace accy::matmul {
namespace {

// A register tile fitted to the rows of b.
struct UnpackedTile : RegisterTile {
  Index lanes;

  UnpackedTile(RegisterTile tile, const Shape& shape)
      : RegisterTile(tile), lanes(lanes_within(shape, shape.n())) {
    vectors = std::min(vectors, ceil_div(shape.n(), lanes));
  }

  Index columns() const { return vectors * lanes; }

  static std::string unfit(const Shape& shape) {
    if (shape.k() == 0) return unless_k(shape);
    return order_of(shape.b) == Order::along_outer ? "" : "needs contiguous rows of b";
  }

  // For one step along k, if the FMAs need not wait for each other.
  double step_cycles(const Shape& shape, Index height, double loads) const {
    return std::max(double(height * vectors) * fma_cycles(shape), loads / kLoadsPerCycle) +
           0.096 * loads;
  }

  CpuVariant variant(const Shape& shape, std::string_view file) const {
    const Order a = order_of(shape.a) == Order::along_depth ? Order::along_depth : Order::strided;
    return {file, a, Order::along_outer, lanes, *this};
  }

  // For NextProduct in kernels/cpu_unpacked.hpp.
  void look_ahead(KernelBuilder& kernel, const Shape& shape, const Partition& cut) const {
    // The hardware's prefetcher keeps up with matrices that are smaller than this.
    constexpr Index kLeastBytes = 4096;
    constexpr Index kMostLines = 32;
    // A smaller problem stays in the L2 of any processor, so its kernel has no code for this.
    constexpr double kLeastL2Bytes = 256 << 10;
    const auto tiles =
        Index(over_rows(shape.m(), [](Index) { return 1.0; })) * ceil_div(shape.n(), columns());
    const auto lines = [&](const Matrix& matrix) -> Index {
      const Index stride = matrix.batch_strides[shape.batch.size() - 1];
      const Index bytes = stride * bytes_of(matrix.dtype);
      if (bytes < kLeastBytes || stride > 2 * matrix.rows * matrix.columns) return 0;
      return std::min(ceil_div(bytes, tiles * kCacheLineBytes), kMostLines);
    };
    const bool may_help =
        shape.bytes() > kLeastL2Bytes && lines(shape.a) + lines(shape.b) + lines(shape.c) > 0;
    kernel.flag("kMayLookAhead", may_help);
    if (!may_help) return;
    kernel.variable_index("looks_ahead", is_far(shape) && cut.blocks == shape.batches() ? 1 : 0)
        .index("a_lines", lines(shape.a))
        .index("b_lines", lines(shape.b))
        .index("c_lines", lines(shape.c));
  }
};

struct Direct {
  RegisterTile tile;

  std::string name() const { return formatted("direct_{}x{}", tile.rows, tile.vectors); }
  static std::string unfit(const Shape& shape) { return UnpackedTile::unfit(shape); }
  static Index slices(const Shape& shape) { return cpu_slices(shape); }
  double predict(const Shape& shape) const { return plan(shape).ns; }

  void launch(const Shape& shape, Program& program) const {
    const UnpackedTile used(tile, shape);
    const Partition cut = plan(shape);
    KernelBuilder kernel = cpu_kernel(shape, used.variant(shape, "cpu_direct.cpp"), cut);
    used.look_ahead(kernel.constant("kUnroll", is_chained(shape) ? 4 : 1), shape, cut);
    program.steps.emplace_back(kernel.launch());
  }

  // How far a stride defeats the prefetchers, which follow jumps only within a page: 0 to 1.
  static double jump_of(Index stride) { return std::min(1.0, double(stride) / 2048); }

  // The wait for each line of a panel, whose lines are `stride` bytes apart, within a block that is
  // swept again and again. A stride with a large power of two in it leaves few sets of a cache.
  static double line_cycles(const Shape& shape, double panel_bytes, double block_bytes,
                            Index stride) {
    const DeviceInfo::Cpu& cpu = shape.device.cpu;
    const double jump = jump_of(stride);
    const auto spread = double(std::clamp<Index>(stride & -stride, kCacheLineBytes, 4096));
    const auto misses = [&](Index cache_bytes) {
      const double load =
          std::max(block_bytes, panel_bytes * spread / kCacheLineBytes) / double(cache_bytes);
      return std::clamp((load - 0.32) / 1.2, 0.0, 1.0);
    };
    return misses(cpu.l1_bytes) * (0.22 + 0.062 * jump) +
           misses(cpu.l2_bytes) * (0.89 + 1.9 * jump);
  }

  Partition plan(const Shape& shape) const {
    const UnpackedTile used(tile, shape);
    const auto k = double(shape.slice);
    const Index element = bytes_of(shape.a.dtype);
    const Index stride = std::abs(shape.b.column_stride) * element;
    const double jump = jump_of(stride);
    const double lines = double(used.columns() * element) / kCacheLineBytes;
    // Some vectors straddle two lines, unless the rows keep their alignment.
    const double split = stride % (used.lanes * element) != 0 ? 0.19 * double(used.vectors) : 0;
    const double panel_bytes = k * std::max(lines, 1.0) * kCacheLineBytes;
    // A panel as wide as b has no gaps, so it fills every set of a cache.
    const bool gapless = stride > kCacheLineBytes && stride <= used.columns() * element;
    // A column-major a is read in the same way, one line for each step.
    const Index a_stride =
        order_of(shape.a) == Order::along_depth ? 0 : std::abs(shape.a.column_stride) * element;
    const double a_step =
        a_stride < kCacheLineBytes ? 0 : 3.2 * line_cycles(shape, k * kCacheLineBytes, 0, a_stride);
    const auto cycles = [&](Index rows, Index columns) {
      // Each sweep reads all of the block's b.
      const double b_bytes = k * double(columns * element);
      const double waiting =
          line_cycles(shape, panel_bytes, b_bytes, gapless ? kCacheLineBytes : stride) *
          (0.63 * lines + jump);
      const double panel = used.over_rows(rows, [&](Index height) {
        const auto loads =
            double(is_native(shape) ? height + used.vectors : 4 * height + 2 * used.vectors);
        return k * (std::max(used.step_cycles(shape, height, loads) + split, kFmaLatency) +
                    waiting + a_step) +
               4.9 + 0.25 * double(height * used.vectors);
      });
      // Nothing fetches a ahead of the first panel, which waits for it while the others do not.
      const auto panels = double(ceil_div(columns, used.columns()));
      const double a_wait = 10 * jump_of(a_stride) + 0.4 * (1 - 1 / panels);
      return 25 + panels * panel + 0.78 * double(rows) +
             (0.32 + 0.35 * jump) * fetch_cycles(shape, b_bytes) +
             a_wait * fetch_cycles(shape, k * double(rows * element)) +
             (finishes_in_registers(shape) ? 0 : finish_cycles(shape, rows, columns, used.lanes));
    };
    const Index most_columns = ceil_div(shape.device.cpu.l2_bytes / 2, shape.slice * element);
    return partition(shape, {used.rows, used.columns(), kMaxBytes,
                             std::max<Index>(most_columns, 64), cycles, 0.087});
  }
};

// kernels/cpu_exact.cpp.
struct Exact {
  static std::string name() { return "exact"; }
  static std::string unfit(const Shape& shape) {
    return shape.exact ? "" : "needs `prepare`, and a tiny problem";
  }
  static double predict(const Shape& shape) { return plan(shape, best_tile(shape)).ns; }

  static void launch(const Shape& shape, Program& program) {
    const UnpackedTile tile = best_tile(shape);
    const Partition cut = plan(shape, tile);
    KernelBuilder kernel = cpu_kernel(shape,
                                      {"cpu_exact.cpp", order_of(shape.a), order_of(shape.b),
                                       tile.lanes, tile, Extents::constants},
                                      cut);
    kernel.flag("kMayPair", false)
        .flag("kPacksA", !is_native(shape))
        .flag("kPacksB", packs_b(shape))
        .constant("kUnroll", shape.k() <= 16 ? shape.k() : 8);
    tile.look_ahead(kernel, shape, cut);
    program.steps.emplace_back(kernel.launch());
  }

  static bool packs_b(const Shape& shape) {
    return !is_native(shape) || (shape.n() > 1 && order_of(shape.b) != Order::along_outer);
  }

  static double tile_cycles(const Shape& shape, const UnpackedTile& tile) {
    return double(ceil_div(shape.n(), tile.columns())) *
           tile.over_rows(shape.m(), [&](Index height) {
             const double step = tile.step_cycles(shape, height, double(height + tile.vectors));
             return double(shape.k()) * std::max(step, kFmaLatency) + 2 +
                    0.5 * double(height * tile.vectors);
           });
  }

  // Of those that cover the rows exactly, and leave registers for a row of b and an element of a.
  static UnpackedTile best_tile(Shape shape) {
    // Processors that halve their vectors share the kernel, which the model puts within 1% of their
    // own best.
    shape.device.f32_flops_per_cycle *= vector_slots(shape.device);
    constexpr Index kMostRows = 12;
    constexpr Index kMostVectors = 4;
    UnpackedTile best({1, 1, 1}, shape);
    for (Index vectors = 1; vectors <= kMostVectors; ++vectors) {
      const Index room = (shape.device.cpu.vector_registers - 1 - vectors) / vectors;
      for (Index rows = 1; rows <= std::min({shape.m(), room, kMostRows}); ++rows) {
        for (Index short_rows = rows; short_rows > 0; --short_rows) {
          const UnpackedTile tile({rows, vectors, short_rows}, shape);
          const auto covered =
              Index(tile.over_rows(shape.m(), [](Index height) { return double(height); }));
          if (covered == shape.m() && tile_cycles(shape, tile) < tile_cycles(shape, best))
            best = tile;
        }
      }
    }
    return best;
  }

  static Partition plan(const Shape& shape, const UnpackedTile& tile) {
    const Index m = shape.m();
    const Index n = shape.n();
    double cycles = 5 + tile_cycles(shape, tile);
    if (!is_native(shape))
      cycles += pack_cycles(shape, shape.a, m, shape.k(), Order::along_depth, tile.lanes);
    if (packs_b(shape))
      cycles += pack_cycles(shape, shape.b, n, shape.k(), Order::along_outer, tile.lanes);
    if (!finishes_in_registers(shape)) cycles += finish_cycles(shape, m, n, tile.lanes);
    return partition(shape, {m, n, m, n, [=](Index, Index) { return cycles; }, 0.087});
  }
};

struct Stream {
  static constexpr Index kStreams = 8;

  RegisterTile tile;

  std::string name() const { return formatted("stream_{}x{}", tile.rows, tile.vectors); }
  std::string unfit(const Shape& given) const {
    const Shape shape = widened(given);
    const Index most = tile.rows == 1 ? 1 : 32;
    if (shape.m() > most) return formatted("needs m or n at most {}", most);
    return UnpackedTile::unfit(shape);
  }
  static Index slices(const Shape& shape) { return cpu_slices(shape); }
  double predict(const Shape& shape) const { return plan(widened(shape)).ns; }

  void launch(const Shape& given, Program& program) const {
    const Shape shape = widened(given);
    const UnpackedTile used(tile, shape);
    const Partition cut = plan(shape);
    KernelBuilder kernel = cpu_kernel(
        shape, {"cpu_stream.cpp", Order::strided, Order::along_outer, used.lanes, used}, cut);
    add_workspace(
        kernel, program, shape, cut,
        saved_words(shape) * round_up(cut.rows, used.rows) * round_up(cut.columns, used.columns()) +
            used.lanes);
    program.steps.emplace_back(kernel.launch());
  }

  Partition plan(const Shape& shape) const {
    const DeviceInfo::Cpu& cpu = shape.device.cpu;
    const UnpackedTile used(tile, shape);
    // A pass loads and saves the sums. The last few are of one step each.
    const Index passes = shape.slice / kStreams + shape.slice % kStreams;
    const auto registers = double(used.rows * used.vectors);
    const auto loads =
        double((used.rows == 1 ? 0 : used.rows) + (is_native(shape) ? 1 : 2) * used.vectors);
    const bool aligned = shape.b.column_stride % used.lanes == 0;
    const double slots = vector_slots(shape.device);
    // A vector as wide as a line straddles two unless it is aligned.
    const double straddling = aligned ? 0 : cpu.vector_bytes == kCacheLineBytes ? 0.5 : 0.055;
    const double step =
        used.step_cycles(shape, used.rows, loads * slots) + straddling * double(used.vectors);
    const auto cycles = [&](Index rows, Index columns) {
      const auto tiles = double(ceil_div(rows, used.rows) * ceil_div(columns, used.columns()));
      const bool stay = 2 * rows * columns * shape.sum_bytes() <= cpu.l1_bytes;
      const double pass = tiles * (1.4 + registers * (stay ? 0.25 : 0.35) * slots * slots) + 32 +
                          4.9 * double(rows);
      // Each tile waits for its own last save.
      const double steps = std::max(tiles * step, kFmaLatency);
      // Rows of a block that is narrower than b are short runs.
      const double restarts = columns < shape.n() ? 45 * std::min(1.0, fetch_cycles(shape, 5)) : 0;
      return 80 + double(shape.slice) * (steps + restarts) + double(passes) * pass + 60 * tiles +
             finish_cycles(shape, rows, columns, used.lanes);
    };
    // The saved sums stay in L2.
    const Index sums = std::max<Index>(cpu.l2_bytes / 4 / shape.sum_bytes(), 1 << 12);
    return partition(shape, {shape.m(), used.columns(), shape.m(), sums / shape.m(), cycles, 0.32});
  }
};

// kernels/cpu_dot.cpp.
struct Dot {
  Index columns;

  std::string name() const { return formatted("dot_1x{}", columns); }
  static std::string unfit(const Shape& shape) {
    if (shape.k() < 2) return "needs k of at least 2, and alpha not 0";
    if (std::min(shape.m(), shape.n()) > 1) return "needs m or n of 1";
    return runs_along_k(widened(shape).b) ? "" : "needs the larger factor to lie along k";
  }
  static Order order_along_k(const Matrix& factor) {
    return factor.column_stride == 1 ? Order::along_depth : Order::strided;
  }
  static Index slices(const Shape& shape) { return cpu_slices(shape); }
  double predict(const Shape& shape) const { return plan(widened(shape)).ns; }

  void launch(const Shape& given, Program& program) const {
    const Shape shape = widened(given);
    const CpuVariant variant{"cpu_dot.cpp", order_along_k(shape.a), order_along_k(shape.b),
                             lanes_within(shape, shape.k())};
    program.steps.emplace_back(
        cpu_kernel(shape, variant, plan(shape)).constant("kTileColumns", columns).launch());
  }

  Partition plan(const Shape& shape) const {
    const Index lanes = lanes_within(shape, shape.k());
    const double slots = vector_slots(shape.device);
    const auto loads_of = [&](const Matrix& factor) {
      const double converting = is_native(shape) ? 0 : slots;
      return converting + (factor.column_stride == 1 ? slots : double(lanes));
    };
    const double loads = loads_of(shape.a) + double(columns) * loads_of(shape.b);
    const bool stays = shape.bytes() <= double(shape.device.cpu.l1_bytes);
    const double step = std::max({double(columns) * fma_cycles(shape), 0.49 * loads,
                                  stays ? 0 : 0.96 * double(columns) * slots + 0.16});
    // A strided element brings the rest of its cache line. Other kernels wait for that too, so this
    // is only as much as shows that more threads pay.
    const auto gaps_of = [&](const Matrix& factor) {
      if (factor.column_stride == 1) return 0.0;
      const Index stride = std::abs(factor.column_stride) * bytes_of(factor.dtype);
      return 2 * double(std::min(stride, kCacheLineBytes)) / kCacheLineBytes;
    };
    const double gaps = double(shape.slice) * (gaps_of(shape.a) + gaps_of(shape.b));
    const double tile =
        double(ceil_div(shape.slice, lanes)) * step + gaps + 5 + 4.1 * double(columns);
    const auto cycles = [&](Index, Index block_columns) {
      // A lone stream does not fill the queues to memory.
      const double bytes = double(block_columns * shape.slice * bytes_of(shape.a.dtype));
      return 30 + tile * double(ceil_div(block_columns, columns)) +
             (columns == 1 ? 0.28 * fetch_cycles(shape, bytes) : 0) +
             finish_cycles(shape, 1, block_columns, lanes);
    };
    return partition(shape, {.column_step = columns, .cycles = cycles, .exposed = 0.52});
  }
};

}  // namespace

void offer_cpu_kernels(Catalog<Shape>& catalog) {
  const auto whole = [&]<class Inner>(const Inner& inner) { catalog.offer(Whole<Inner>{inner}); };
  const auto also_split = [&]<class Inner>(const Inner& inner) {
    whole(inner);
    catalog.offer(Split<Inner>{inner});
  };
  const DeviceInfo& device = catalog.shape().device;
  const bool roomy = device.cpu.vector_registers >= 32;
  const RegisterTile square = square_tile(device);
  const RegisterTile narrow = narrow_tile(device);

  also_split(Packed{square});
  whole(Packed{square, /*flipped=*/true});
  whole(Packed{narrow});
  whole(Packed{narrow, /*flipped=*/true});
  also_split(Direct{square});
  whole(Direct{{roomy ? 8 : 4, 3}});
  whole(Direct{narrow});
  whole(Exact{});
  // One row takes a cache line from each stream, or at least two vectors.
  also_split(Stream{{1, std::max<Index>(kCacheLineBytes / device.cpu.vector_bytes, 2)}});
  also_split(Stream{{2, 4}});
  whole(Stream{{4, roomy ? 4 : 2}});
  also_split(Dot{1});
  whole(Dot{8});
  also_split(PackedDots(device));
  offer_cpu_last_resort(catalog);
}

}  // namespace accy::matmul
