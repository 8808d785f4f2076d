// The CPU's candidates. Cycle counts are fitted to one Zen 3 core, and scaled by the device's
// vector width, FMA rate and caches.
#include <algorithm>
#include <bit>

#include "families/matmul/arguments.hpp"
#include "families/matmul/catalogs.hpp"
#include "families/matmul/cpu_partition.hpp"
#include "families/matmul/split.hpp"

namespace accy::matmul {
namespace {

constexpr double kFmaLatency = 4;
constexpr double kLoadsPerCycle = 2;
constexpr Index kLineBytes = 64;
// A longer epilogue is compiled once, in a loop, rather than once for each register of a tile.
constexpr double kMostInlinedCost = 12;
constexpr Index kMostSkinnyRows = 32;

Index lanes_of(const Shape& shape) { return shape.device.cpu.vector_bytes / shape.sum_bytes(); }

// Whether the factors' elements are sums already.
bool is_native(const Shape& shape) {
  return is_floating(shape.accumulator) ? shape.a.dtype == shape.accumulator
                                        : bytes_of(shape.a.dtype) == shape.sum_bytes();
}

// For one vector multiply-add.
double fma_cycles(const Shape& shape) {
  const DeviceInfo& device = shape.device;
  const double fused = device.cpu.vector_bytes / 2.0 / device.f32_flops_per_cycle;
  if (is_floating(shape.accumulator)) return fused;
  return fused * (shape.sum_bytes() == 8 ? 5 : 1.5);
}

bool has_dense_output(const Shape& shape) {
  const auto dense = [](const Matrix& matrix) { return step_of(matrix) != Step::any; };
  return step_of(shape.c) == Step::unit && std::ranges::all_of(shape.extras, dense);
}

bool finishes_in_registers(const Shape& shape) {
  return has_dense_output(shape) && shape.finish_cost() <= kMostInlinedCost;
}

// To finish a block of c through memory.
double finish_cycles(const Shape& shape, Index rows, Index columns, Index lanes) {
  const Index scattered = has_dense_output(shape) ? columns % lanes : columns;
  return double(rows) * (double(ceil_div(columns, lanes)) * (3 + shape.finish_cost() / 2) +
                         double(scattered) * (shape.reads_c ? 3 : 1.5));
}

KernelBuilder cpu_kernel(const Shape& shape, std::string_view file, Order a, Order b, Index lanes,
                         const Partition& cut) {
  // A lone column is as good as contiguous.
  std::string steps = formatted("{}", int(shape.n() == 1 ? Step::unit : step_of(shape.c)));
  for (const Matrix& extra : shape.extras) steps += formatted(", {}", int(step_of(extra)));
  KernelBuilder kernel = product_kernel(shape, file, a, b);
  kernel.constant("kWidth", lanes).code(formatted("constexpr int kSteps[] = {{{}}};", steps));
  cut.describe(kernel);
  return kernel;
}

// Gives each worker that many sums of its own, from the start of a cache line.
void add_workspace(KernelBuilder& kernel, Program& program, const Shape& shape,
                   const Partition& cut, Index sums) {
  sums = round_up(sums, kLineBytes);
  kernel.pointer("workspace", "void", program.scratch(cut.workers * sums * shape.sum_bytes()))
      .index("worker_words", sums);
}

// Enough slices for a large machine, while their sums stay small.
Index cpu_slices(const Shape& shape) {
  constexpr Index kShortestSlice = 1024;
  constexpr Index kMostSlices = 64;
  constexpr Index kMostSums = Index{1} << 18;
  return Index(std::bit_floor(
      std::uint64_t(std::min({shape.k() / kShortestSlice, kMostSlices,
                              kMostSums / (shape.batches() * shape.m() * shape.n())}))));
}

std::string unless_k(const Shape& shape) { return shape.k() == 0 ? "needs k and alpha not 0" : ""; }

// The registers of kernels/cpu_tile.hpp.
struct RegisterTile {
  Index rows;
  Index vectors;

  Index short_rows() const { return rows == 6 ? 4 : std::max<Index>(rows / 2, 1); }

  // Sums cost(height) over the tiles that cover that many rows.
  template <class Cost>
  double over_rows(Index count, Cost cost) const {
    const Index whole = std::max<Index>(count / rows - 1, 0);
    double total = double(whole) * cost(rows);
    for (Index left = count - whole * rows; left > 0;) {
      const bool is_short = left <= short_rows() || (left > rows && left <= 2 * short_rows());
      total += cost(is_short ? short_rows() : rows);
      left -= is_short ? short_rows() : rows;
    }
    return total;
  }

  void describe(KernelBuilder& kernel, const Shape& shape) const {
    kernel.constant("kTileRows", rows)
        .constant("kShortRows", short_rows())
        .constant("kTileVectors", vectors)
        .flag("kFinishInRegisters", finishes_in_registers(shape));
  }
};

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
    const Blocking blocking = block(shape, cut.columns);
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
    return !is_native(shape) || order_of(shape.a) != Order::along_depth;
  }

  // A strip of b takes half of L2, and a tile's rows of a up to half of L1.
  Blocking block(const Shape& shape, Index block_columns) const {
    const DeviceInfo::Cpu& cpu = shape.device.cpu;
    Index strip_sums = std::max<Index>(cpu.l2_bytes / 2, 1 << 15) / shape.sum_bytes();
    Index deepest = std::clamp<Index>(cpu.l1_bytes / 64, 256, 1024) * 4 / shape.sum_bytes();
    const Index width = round_up(block_columns, columns(shape));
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
    const double squares = order == Order::strided
                               ? 0
                               : double(outers / lanes * lanes) / double(outers) *
                                     double(shape.slice / lanes * lanes) / double(shape.slice);
    return squares * (order == target ? 2 : 3.5) / double(lanes) + (1 - squares) * kScalar +
           fetch_cycles(shape, double(bytes_of(factor.dtype))) / 2;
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
      const auto passes = double(ceil_div(shape.slice, block(shape, block_columns).depth));
      const double panel = tile.over_rows(rows, [&](Index height) {
        const double step =
            std::max({double(height * tile.vectors) * fma_cycles(shape), kFmaLatency,
                      double(height + tile.vectors + 1) / kLoadsPerCycle});
        // Loads take issue slots from the multiplies.
        return (pairs ? k / 2 : k) * (step + 0.04 * double(height + tile.vectors)) + passes * 30;
      });
      const double packing =
          double(width) * pack_cycles(shape, shape.b, block_columns, Order::along_outer) +
          (packs_a(shape) ? double(rows) * pack_cycles(shape, shape.a, rows, Order::along_depth)
                          : 0);
      const double finish = finish_cycles(shape, rows, block_columns, lanes_of(shape));
      return 150 + panel * double(width / columns(shape)) + k * packing +
             finish * (finishes_in_registers(shape) ? 0.5 : 1);
    };
    return partition(shape, {tile.rows, columns(shape), side, side, cycles});
  }
};

struct Direct {
  RegisterTile tile;
  // Takes k a few rows of b at a time.
  bool streams = false;

  static constexpr Index kStreamDepth = 8;

  std::string name() const {
    return formatted("{}_{}x{}", streams ? "stream" : "direct", tile.rows, tile.vectors);
  }
  std::string unfit(const Shape& given) const {
    const Shape shape = oriented(given);
    if (shape.k() == 0) return unless_k(shape);
    if (order_of(shape.b) != Order::along_outer) return "needs contiguous rows of b";
    if (streams && shape.m() > kMostSkinnyRows) return "needs at most 32 rows";
    return "";
  }
  static Index slices(const Shape& shape) { return cpu_slices(shape); }
  double predict(const Shape& shape) const { return plan(oriented(shape)).ns; }

  void launch(const Shape& given, Program& program) const {
    const Shape shape = oriented(given);
    const Partition cut = plan(shape);
    const RegisterTile used = narrowed(shape);
    const Order a = order_of(shape.a) == Order::along_depth ? Order::along_depth : Order::strided;
    KernelBuilder kernel =
        cpu_kernel(shape, "cpu_direct.cpp", a, Order::along_outer, lanes(shape), cut);
    used.describe(kernel, shape);
    kernel.constant("kStreamDepth", streams ? kStreamDepth : 0);
    const Index saved = (cut.rows + tile.rows) * round_up(cut.columns, used.vectors * lanes(shape));
    add_workspace(kernel, program, shape, cut, streams ? saved : 0);
    program.steps.emplace_back(kernel.launch());
  }

  Shape oriented(const Shape& shape) const { return streams ? widened(shape) : shape; }
  // Vectors may overlap, but not be longer than a row.
  static Index lanes(const Shape& shape) {
    return std::min(lanes_of(shape), Index(std::bit_floor(std::uint64_t(shape.n()))));
  }
  RegisterTile narrowed(const Shape& shape) const {
    return {tile.rows, std::min(tile.vectors, ceil_div(shape.n(), lanes(shape)))};
  }

  Partition plan(const Shape& shape) const {
    const DeviceInfo::Cpu& cpu = shape.device.cpu;
    const RegisterTile used = narrowed(shape);
    const Index columns = used.vectors * lanes(shape);
    const auto k = double(shape.slice);
    const auto element = double(bytes_of(shape.a.dtype));
    const double lines = std::max(1.0, double(columns) * element / kLineBytes);
    // The rows of a column of tiles compete for the sets of L1 that their stride leaves them.
    const auto spacing = std::uint64_t(shape.b.column_stride * bytes_of(shape.b.dtype)) | 4096;
    const double footprint = k * std::max(lines * kLineBytes, double(spacing & -spacing));
    const double refetch = streams                                 ? 0
                           : footprint <= double(cpu.l1_bytes)     ? 0
                           : footprint <= double(cpu.l2_bytes) / 2 ? 1
                                                                   : 6;
    const auto cycles = [&](Index rows, Index block_columns) {
      const auto panels = double(ceil_div(block_columns, columns));
      const double panel = used.over_rows(rows, [&](Index height) {
        const auto registers = double(height * used.vectors);
        const double loads = is_native(shape) ? double(height + used.vectors)
                                              : double(4 * height + 2 * used.vectors);
        const double step = std::max(
            {registers * fma_cycles(shape), loads / kLoadsPerCycle, streams ? 0 : kFmaLatency});
        const double saving = streams ? (10 + registers) / kStreamDepth : 0;
        return k * (step + 0.08 * loads + saving + refetch * lines) + 10 + double(height);
      });
      const double finish = finish_cycles(shape, rows, block_columns, lanes(shape));
      const double b_bytes = k * double(block_columns) * element;
      // Going down the columns of a large b defeats the hardware's prefetcher.
      const bool jumps = !streams && k * double(shape.n()) * element > double(cpu.l1_bytes);
      return 20 + panels * panel + (jumps ? 2 * fetch_cycles(shape, b_bytes) : 0) +
             finish * (finishes_in_registers(shape) && !streams ? 0.2 : 1);
    };
    // A block's rows of a, or its saved sums, stay in L2.
    const Index sums = std::max<Index>(cpu.l2_bytes / 4 / shape.sum_bytes(), 1 << 12);
    if (streams) return partition(shape, {shape.m(), columns, shape.m(), sums / shape.m(), cycles});
    return partition(shape, {used.rows, columns, ceil_div(sums, shape.slice), kMaxBytes, cycles});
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
                                    1.5 * double(stays ? columns : rows + columns)});
      const double tile = double(shape.slice / lanes) * (step + 0.08 * loads) +
                          double(shape.slice % lanes) * std::max(kFmaLatency, sums / 2) + 15 +
                          3 * sums;
      return 30 + tile * double(ceil_div(block_rows, rows) * ceil_div(block_columns, columns)) +
             finish_cycles(shape, block_rows, block_columns, lanes);
    };
    const auto most_rows = Index(double(cpu.l2_bytes) / 2 / row_bytes);
    return partition(shape, {rows, columns, std::max(most_rows, 4 * rows), kMaxBytes, cycles});
  }
};

// The last resort, or with `reduces` the second half of a split.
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
  also_split(Direct{{1, 8}, /*streams=*/true});
  whole(Direct{{4, 2}, /*streams=*/true});
  also_split(Dot{1, 1});
  whole(Dot{1, 4});
  also_split(Dot{4, 3});
  whole(Plain<false>{});
}

}  // namespace accy::matmul
