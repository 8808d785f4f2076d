// The CPU's candidates.
#include <bit>

#include "families/matmul/catalogs.hpp"
#include "families/matmul/cpu_common.hpp"
#include "families/matmul/split.hpp"

namespace accy::matmul {
namespace {

std::string unless_k(const Shape& shape) { return shape.k() == 0 ? "needs k and alpha not 0" : ""; }

struct Packed {
  RegisterTile tile;
  // Computes the transpose of c, which packs a in place of b.
  bool flipped = false;

  std::string name() const {
    return formatted("packed_{}x{}{}", tile.rows, tile.vectors, flipped ? "_t" : "");
  }
  static std::string unfit(const Shape& shape) { return unless_k(shape); }
  static Index slices(const Shape& shape) { return cpu_slices(shape); }
  double predict(const Shape& shape) const { return plan(flipped ? transposed(shape) : shape).ns; }

  void launch(const Shape& given, Program& program) const {
    const Shape shape = flipped ? transposed(given) : given;
    const Partition cut = plan(shape);
    const Blocking blocking = block(shape, cut.rows, cut.columns);
    // An odd count of lines keeps the rows of a tile in different sets of the cache.
    const Index line = kLineBytes / shape.sum_bytes();
    const Index a_stride = (ceil_div(blocking.depth, line) | 1) * line;
    const Index a_offset = round_up(blocking.depth * blocking.strip, kLineBytes);
    const Index saved_offset = a_offset + (packs_a(shape) ? cut.rows * a_stride : 0);
    const Index saved = (cut.rows + tile.rows) * round_up(cut.columns, columns(shape));

    KernelBuilder kernel = cpu_kernel(shape, "cpu_packed.cpp", order_of(shape.a), order_of(shape.b),
                                      lanes_of(shape), cut);
    tile.describe(kernel, shape);
    kernel.flag("kPacksA", packs_a(shape))
        .index("block_depth", blocking.depth)
        .index("strip_columns", blocking.strip)
        .index("packed_a_offset", a_offset)
        .index("packed_a_stride", a_stride)
        .index("saved_offset", saved_offset);
    add_workspace(kernel, program, shape, cut,
                  saved_offset + (blocking.depth < shape.slice ? saved : 0));
    program.steps.emplace_back(kernel.launch());
  }

  struct Blocking {
    Index depth;
    Index strip;
  };

  Index columns(const Shape& shape) const { return tile.vectors * lanes_of(shape); }
  static bool packs_a(const Shape& shape) {
    // Rows that are whole pages apart compete for the same sets of L1. A wide c repays the copy.
    const bool collides =
        shape.a.row_stride * shape.sum_bytes() % 4096 == 0 && shape.n() >= 512 && shape.m() > 64;
    return !is_native(shape) || order_of(shape.a) != Order::along_depth || collides;
  }

  // A strip of b takes under half of L2, which leaves room for the next one and for what passes by.
  Blocking block(const Shape& shape, Index rows, Index block_columns) const {
    const DeviceInfo::Cpu& cpu = shape.device.cpu;
    const Index strip_sums = std::max<Index>(cpu.l2_bytes * 3 / 8, 1 << 15) / shape.sum_bytes();
    const Index width = round_up(block_columns, columns(shape));
    // A block of few rows spends its time fetching b, which goes faster in long runs.
    const bool shallow = rows <= 64 && order_of(shape.b) == Order::along_outer;
    Index deepest = shallow ? 128 : std::clamp<Index>(cpu.l1_bytes * 3 / 256, 256, 512);
    // A narrow block has room for more depth, which spares it the saving of sums.
    if (!packs_a(shape)) deepest = std::max(deepest, strip_sums / width);
    const Index depth = round_up(ceil_div(shape.slice, ceil_div(shape.slice, deepest)), 32);
    const Index strips = ceil_div(width, std::max(strip_sums / depth, columns(shape)));
    return {depth, round_up(ceil_div(width, strips), columns(shape))};
  }

  // For each element of a block of a factor.
  static double pack_cycles(const Shape& shape, const Matrix& factor, Index outers, Order target) {
    constexpr double kScalar = 2.5;
    const Index lanes = lanes_of(shape);
    const Order order = order_of(factor);
    const auto in_vectors = [&](Index size) { return 1 - double(size % lanes) / double(size); };
    const double squares =
        order == Order::strided ? 0 : in_vectors(outers) * in_vectors(shape.slice);
    return squares * (order == target ? 3 : 4) / double(lanes) + (1 - squares) * kScalar +
           fetch_cycles(shape, double(bytes_of(factor.dtype))) / 3;
  }

  Partition plan(const Shape& shape) const {
    const DeviceInfo& device = shape.device;
    // The saved sums of a block should stay in a thread's share of the last cache.
    const Index share =
        std::clamp<Index>(device.last_level_cache_bytes / device.units / 2, 1 << 20, 4 << 20);
    const Index side = share / shape.sum_bytes() >= 1 << 20 ? 1024 : 512;
    const bool pairs = device.family == "x86-64" && !is_floating(shape.accumulator) &&
                       shape.sum_bytes() == 4 &&
                       (bytes_of(shape.a.dtype) == 1 || shape.a.dtype == DType::i16);
    const auto k = double(shape.slice);
    const auto cycles = [&](Index rows, Index block_columns) {
      const Index width = round_up(block_columns, columns(shape));
      const auto passes = double(ceil_div(shape.slice, block(shape, rows, block_columns).depth));
      const double panel = tile.over_rows(rows, [&](Index height) {
        const double step =
            std::max({double(height * tile.vectors) * fma_cycles(shape), kFmaLatency,
                      double(height + tile.vectors + 1) / kLoadsPerCycle});
        // Loads take issue slots from the multiplies.
        return (pairs ? k / 2 : k) * (step + 0.04 * double(height + tile.vectors)) + passes * 40;
      });
      const double packing =
          double(width) * pack_cycles(shape, shape.b, block_columns, Order::along_outer) +
          (packs_a(shape) ? double(rows) * pack_cycles(shape, shape.a, rows, Order::along_depth)
                          : 0);
      const double finish = finish_cycles(shape, rows, block_columns, lanes_of(shape));
      return 150 + panel * double(ceil_div(width, columns(shape))) + k * packing +
             finish * (finishes_in_registers(shape) ? 0.5 : 1);
    };
    return partition(shape, {tile.rows, columns(shape), side, side, cycles});
  }
};

// A register tile fitted to the rows of b, for kernels/cpu_unpacked.hpp.
struct UnpackedTile : RegisterTile {
  Index lanes;

  // Vectors may overlap, but not be longer than a row.
  UnpackedTile(RegisterTile tile, const Shape& shape)
      : RegisterTile(tile),
        lanes(std::min(lanes_of(shape), Index(std::bit_floor(std::uint64_t(shape.n()))))) {
    vectors = std::min(vectors, ceil_div(shape.n(), lanes));
  }

  Index columns() const { return vectors * lanes; }

  static std::string unfit(const Shape& shape) {
    if (shape.k() == 0) return unless_k(shape);
    return order_of(shape.b) == Order::along_outer ? "" : "needs contiguous rows of b";
  }

  // For one step along k, if the FMAs need not wait for each other.
  double step_cycles(const Shape& shape, Index height) const {
    const auto loads = double(is_native(shape) ? height + vectors : 4 * height + 2 * vectors);
    return std::max(double(height * vectors) * fma_cycles(shape), loads / kLoadsPerCycle) +
           0.06 * loads;
  }

  KernelBuilder kernel(const Shape& shape, std::string_view file, const Partition& cut) const {
    const Order a = order_of(shape.a) == Order::along_depth ? Order::along_depth : Order::strided;
    KernelBuilder builder = cpu_kernel(shape, file, a, Order::along_outer, lanes, cut);
    describe(builder, shape);
    return builder;
  }
};

struct Direct {
  RegisterTile tile;

  std::string name() const { return formatted("direct_{}x{}", tile.rows, tile.vectors); }
  static std::string unfit(const Shape& shape) { return UnpackedTile::unfit(shape); }
  static Index slices(const Shape& shape) { return cpu_slices(shape); }
  double predict(const Shape& shape) const { return plan(shape).ns; }

  void launch(const Shape& shape, Program& program) const {
    program.steps.emplace_back(
        UnpackedTile(tile, shape).kernel(shape, "cpu_direct.cpp", plan(shape)).launch());
  }

  Partition plan(const Shape& shape) const {
    const DeviceInfo::Cpu& cpu = shape.device.cpu;
    const UnpackedTile used(tile, shape);
    const auto k = double(shape.slice);
    const Index element = bytes_of(shape.a.dtype);
    const Index stride = std::abs(shape.b.column_stride) * element;
    const double lines = double(used.columns() * element) / kLineBytes;
    const auto cycles = [&](Index rows, Index columns) {
      // Each sweep reads all of the block's b, in jumps that prefetchers follow only within a page.
      const double b_bytes = k * double(columns * element);
      const double jump = std::min(1.0, double(stride) / 2048);
      const double per_line = b_bytes <= double(cpu.l1_bytes) && (stride < 1024 || k <= 8) ? 0
                              : b_bytes <= double(cpu.l2_bytes) / 2 ? 0.1 + 1.2 * jump
                                                                    : 1 + 20 * jump;
      const double panel = used.over_rows(rows, [&](Index height) {
        return k * (std::max(used.step_cycles(shape, height), kFmaLatency) +
                    per_line * std::max(lines, jump)) +
               12 + double(height);
      });
      const double finish = finish_cycles(shape, rows, columns, used.lanes);
      return 30 + double(ceil_div(columns, used.columns())) * panel +
             (0.3 + 3 * jump) * fetch_cycles(shape, b_bytes) +
             finish * (finishes_in_registers(shape) && !(shape.reads_c && columns % used.columns())
                           ? 0.2
                           : 1);
    };
    const Index most_columns = ceil_div(cpu.l2_bytes / 2, shape.slice * element);
    return partition(
        shape, {used.rows, used.columns(), kMaxBytes, std::max<Index>(most_columns, 64), cycles});
  }
};

struct Stream {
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
    KernelBuilder kernel = used.kernel(shape, "cpu_stream.cpp", cut);
    add_workspace(kernel, program, shape, cut,
                  round_up(cut.rows, used.rows) * round_up(cut.columns, used.columns()));
    program.steps.emplace_back(kernel.launch());
  }

  Partition plan(const Shape& shape) const {
    const UnpackedTile used(tile, shape);
    const auto k = double(shape.slice);
    const auto cycles = [&](Index rows, Index columns) {
      const auto tiles = double(ceil_div(rows, used.rows) * ceil_div(columns, used.columns()));
      // Every eighth step loads and saves the sums, and waits for the last save of the same tile.
      const double step = std::max(tiles * (used.step_cycles(shape, used.rows) + 1), 6.0);
      return 80 + k * (step + 3) + 30 * tiles + finish_cycles(shape, rows, columns, used.lanes);
    };
    // The saved sums stay in L2.
    const Index sums = std::max<Index>(shape.device.cpu.l2_bytes / 4 / shape.sum_bytes(), 1 << 12);
    return partition(shape, {shape.m(), used.columns(), shape.m(), sums / shape.m(), cycles});
  }
};

struct Dot {
  Index rows;
  Index columns;

  std::string name() const { return formatted("dot_{}x{}", rows, columns); }
  static std::string unfit(const Shape& shape) {
    if (shape.k() == 0) return unless_k(shape);
    const bool contiguous = shape.a.column_stride == 1 && shape.b.column_stride == 1;
    return contiguous ? "" : "needs contiguous rows of a and columns of b";
  }
  static Index slices(const Shape& shape) { return cpu_slices(shape); }
  double predict(const Shape& shape) const { return plan(widened(shape)).ns; }

  void launch(const Shape& given, Program& program) const {
    const Shape shape = widened(given);
    KernelBuilder kernel = cpu_kernel(shape, "cpu_dot.cpp", Order::along_depth, Order::along_depth,
                                      lanes_of(shape), plan(shape));
    kernel.constant("kTileRows", rows).constant("kTileColumns", columns);
    program.steps.emplace_back(kernel.launch());
  }

  Partition plan(const Shape& shape) const {
    const DeviceInfo::Cpu& cpu = shape.device.cpu;
    const Index lanes = lanes_of(shape);
    const auto sums = double(rows * columns);
    const double loads = double(rows + columns) * (is_native(shape) ? 1 : 2);
    const double row_bytes = double(shape.slice) * double(bytes_of(shape.a.dtype));
    const auto cycles = [&](Index block_rows, Index block_columns) {
      // What does not stay in L1 comes from L2, at about half a vector a cycle.
      const bool stays = row_bytes * double(block_rows + columns) <= double(cpu.l1_bytes);
      const double step = std::max({sums * fma_cycles(shape), loads / kLoadsPerCycle,
                                    1.1 * double(stays ? columns : rows + columns)});
      const Index steps = shape.slice / lanes;
      const double tile = double(steps) * (step + 0.08 * loads) +
                          double(shape.slice % lanes) * std::max(kFmaLatency, sums / 2) + 15 +
                          3 * sums;
      return 30 + tile * double(ceil_div(block_rows, rows) * ceil_div(block_columns, columns)) +
             finish_cycles(shape, block_rows, block_columns, lanes);
    };
    const auto most_rows = Index(double(cpu.l2_bytes) / 2 / row_bytes);
    return partition(shape, {rows, columns, std::max(most_rows, 4 * rows), kMaxBytes, cycles});
  }
};

// The last resort, or with `Reduces` the second half of a split.
template <bool Reduces>
struct Plain {
  static std::string name() { return "general"; }
  static std::string unfit(const Shape&) { return ""; }
  static double predict(const Shape& shape) { return plan(shape).ns; }

  static void launch(const Shape& shape, Program& program) {
    program.steps.emplace_back(cpu_kernel(shape, Reduces ? "cpu_reduce.cpp" : "cpu_general.cpp",
                                          Order::strided, Order::strided, lanes_of(shape),
                                          plan(shape))
                                   .launch());
  }

  static Partition plan(const Shape& shape) {
    const Index lanes = lanes_of(shape);
    const auto cycles = [&](Index rows, Index columns) {
      const double step =
          double(ceil_div(columns, lanes)) * kFmaLatency + (Reduces ? 0 : 2 * double(columns));
      return 20 + double(rows) * (double(shape.slice) * step + 10) +
             finish_cycles(shape, rows, columns, lanes);
    };
    return partition(shape, {.column_step = lanes, .cycles = cycles});
  }
};

}  // namespace

void offer_cpu_kernels(Catalog<Shape>& catalog) {
  const auto whole = [&]<class Inner>(const Inner& inner) { catalog.offer(Whole<Inner>{inner}); };
  const auto also_split = [&]<class Inner>(const Inner& inner) {
    whole(inner);
    catalog.offer(Split<Inner, Plain<true>>{inner});
  };
  // A tile leaves registers for one row of b and one element of a.
  const bool roomy = catalog.shape().device.cpu.vector_registers >= 32;
  const RegisterTile square{6, roomy ? 4 : 2};
  const RegisterTile wide{roomy ? 8 : 4, 3};
  const RegisterTile narrow{8, roomy ? 2 : 1};

  also_split(Packed{square});
  whole(Packed{square, /*flipped=*/true});
  whole(Packed{narrow});
  whole(Packed{narrow, /*flipped=*/true});
  also_split(Direct{square});
  whole(Direct{wide});
  whole(Direct{narrow});
  also_split(Stream{{1, 4}});
  also_split(Stream{{2, 4}});
  whole(Stream{{4, roomy ? 4 : 2}});
  also_split(Dot{1, 1});
  whole(Dot{1, 4});
  also_split(Dot{4, 3});
  offer_cpu_last_resort(catalog);
}

void offer_cpu_last_resort(Catalog<Shape>& catalog) { catalog.offer(Whole<Plain<false>>{}); }

}  // namespace accy::matmul
