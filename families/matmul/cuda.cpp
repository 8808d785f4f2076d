// CUDA's candidates. The cost models count instructions and bytes against the device's properties.
#include "families/common/cost.hpp"
#include "families/matmul/arguments.hpp"
#include "families/matmul/catalogs.hpp"
#include "families/matmul/split.hpp"

namespace accy::matmul {
namespace {

constexpr int kWarpThreads = 32;
constexpr int kQuad = 4;
// Of a load from global memory that the next instruction needs.
constexpr double kLatencyCycles = 500;
// Thread instructions that a multiprocessor issues in a cycle, and bytes that L2 gives it.
constexpr double kIssuePerCycle = 128;
constexpr double kCacheBytesPerCycle = 32;

// One block's work, from which a launch's time follows.
struct BlockCost {
  int threads = 0;
  int registers = 0;
  Index shared_bytes = 0;
  double multiplies = 0;
  double other_instructions = 0;
  double loaded_bytes = 0;  // from L2
  double round_trips = 0;   // to global memory, one after another
};

double multiplies_per_cycle(const Shape& shape) {
  const DeviceInfo& device = shape.device;
  if (shape.accumulator == DType::f64) return device.f64_flops_per_cycle / 2;
  if (shape.accumulator == DType::f32) return device.f32_flops_per_cycle / 2;
  return shape.sum_bytes() == 8 ? 16 : 64;
}

// Two costs that hide each other, though never entirely.
double overlapped(double one, double other) {
  return std::max(one, other) + 0.2 * std::min(one, other);
}

// Blocks that share a multiprocessor hide each other's latency, but not their work.
double launch_ns(const Shape& shape, Index blocks, const BlockCost& block) {
  const DeviceInfo& device = shape.device;
  const Index resident =
      resident_blocks(device, block.threads, block.shared_bytes, block.registers);
  const double instructions = block.multiplies + block.other_instructions;
  const double busy = overlapped(
      overlapped(instructions / kIssuePerCycle, block.multiplies / multiplies_per_cycle(shape)),
      block.loaded_bytes / kCacheBytesPerCycle);
  // A warp alone issues about every other cycle.
  const double alone =
      std::max(block.round_trips * kLatencyCycles, 2 * instructions / block.threads) +
      kLatencyCycles;
  const double cycles = overlapped(waves(blocks, device.units) * busy,
                                   waves(blocks, device.units * resident) * alone);
  return device.launch_ns +
         overlapped(traffic_ns(device, shape.bytes(), blocks), cycles_ns(device, cycles));
}

// Enough slices to fill a large GPU with blocks, which also bounds the workspace.
Index cuda_slices(const Shape& shape, Index blocks) {
  constexpr Index kShortestSlice = 128;
  constexpr Index kMostSlices = 256;
  constexpr Index kWantedBlocks = 512;
  return std::min({shape.k() / kShortestSlice, kMostSlices, kWantedBlocks / blocks});
}

std::string unless_launchable(const Shape& shape, Index blocks) {
  if (shape.k() == 0) return "needs k and alpha not 0";
  return blocks > kMaxBlocks ? "needs more blocks than a grid has" : "";
}

// Quads that a kernel does not use are left out, to spare it a compile.
KernelBuilder cuda_kernel(const Shape& shape, std::string_view file, Order a, Order b,
                          bool stores_quads) {
  KernelBuilder kernel = product_kernel(shape, file, a, b);
  kernel.flag("kQuadsA", a != Order::strided && has_quads(shape.a))
      .flag("kQuadsB", b != Order::strided && has_quads(shape.b))
      .flag("kQuadsC", stores_quads && shape.c.row_stride != 1 && has_quads(shape.c));
  return kernel;
}

// Bytes that reading one element moves, where a stride wastes the rest of its sector.
double moved_bytes(const Matrix& factor) {
  return order_of(factor) == Order::strided ? 32 : double(bytes_of(factor.dtype));
}

struct Tiled {
  int rows;
  int columns;
  int depth;
  int thread_rows;
  int thread_columns;

  std::string name() const { return formatted("tiled_{}x{}x{}", rows, columns, depth); }
  std::string unfit(const Shape& shape) const {
    if (sum_registers(shape) > 64) return "has too few registers for 8-byte sums";
    if (shape.k() > INT32_MAX) return "needs k below 2^31";
    return unless_launchable(shape, blocks(shape));
  }
  Index slices(const Shape& shape) const { return cuda_slices(shape, blocks(shape)); }

  double predict(const Shape& shape) const {
    const auto k = double(round_up(shape.slice, depth));
    const auto loads = [](const Matrix& factor) { return has_quads(factor) ? 2.0 : 6.0; };
    // A read of shared memory holds the pipe for as long as a few instructions.
    const double reads = 3.0 * threads() * (thread_rows + thread_columns) / kQuad;
    const double area = rows * columns;
    return launch_ns(
        shape, blocks(shape),
        {.threads = threads(),
         .registers = registers(shape),
         .shared_bytes = 2 * depth * (rows + columns + 2 * kQuad) * shape.sum_bytes(),
         .multiplies = area * k,
         .other_instructions = k * (reads + rows * loads(shape.a) + columns * loads(shape.b)) +
                               area * (2 + shape.finish_cost()) + 150.0 * threads(),
         .loaded_bytes = k * (double(std::min<Index>(rows, shape.m())) * moved_bytes(shape.a) +
                              double(std::min<Index>(columns, shape.n())) * moved_bytes(shape.b)),
         .round_trips = k / depth});
  }

  void launch(const Shape& shape, Program& program) const {
    constexpr int kRegistersPerUnit = 1 << 16;
    KernelBuilder kernel = cuda_kernel(shape, "cuda_tiled.cu", order_of(shape.a), order_of(shape.b),
                                       /*stores_quads=*/true);
    kernel.constant("kRows", rows)
        .constant("kColumns", columns)
        .constant("kDepth", depth)
        .constant("kThreadRows", thread_rows)
        .constant("kThreadColumns", thread_columns)
        .constant("kResidentBlocks", kRegistersPerUnit / (threads() * registers(shape)));
    program.steps.emplace_back(kernel.launch({.blocks = blocks(shape), .threads = threads()}));
  }

  int threads() const { return rows / thread_rows * (columns / thread_columns); }
  Index sum_registers(const Shape& shape) const {
    return thread_rows * thread_columns * shape.sum_bytes() / 4;
  }
  // The most that the compiler may use. From sm_100 on, ptxas spills the largest tile within 128.
  int registers(const Shape& shape) const {
    const bool spills = shape.device.cuda.capability >= 100 && sum_registers(shape) >= 64;
    return shape.sum_bytes() == 8 || spills ? 255 : 128;
  }
  Index blocks(const Shape& shape) const {
    return shape.batches() * ceil_div(shape.m(), rows) * ceil_div(shape.n(), columns);
  }
};

// A few rows times a large b, or the transpose of that: `dot` if b is contiguous along k, else
// `stream`.
struct Skinny {
  Order order;
  int rows;

  static constexpr Index kMostRows = 32;

  bool is_dot() const { return order == Order::along_depth; }
  std::string name() const { return formatted("{}_{}", is_dot() ? "dot" : "stream", rows); }
  std::string unfit(const Shape& given) const {
    const Shape shape = widened(given);
    if (shape.m() > kMostRows) return "needs at most 32 rows or columns";
    if (shape.k() > 0 && order_of(shape.b) != order) {
      return formatted("needs the larger factor {} along k", is_dot() ? "contiguous" : "in rows");
    }
    return unless_launchable(shape, blocks(shape));
  }
  Index slices(const Shape& shape) const { return cuda_slices(shape, blocks(widened(shape))); }

  double predict(const Shape& given) const {
    const Shape shape = widened(given);
    // How much of k a block has in flight.
    const Index span = is_dot() ? kWarpThreads * kQuad * (rows == 1 ? 4 : 2) : 4 * warps();
    const auto k = double(round_up(shape.slice, span));
    const double read = has_quads(shape.b) ? 1 : 4;
    const double ending = is_dot() ? 10 * rows : 40;
    return launch_ns(shape, blocks(shape),
                     {.threads = threads(),
                      .registers = 64,
                      .shared_bytes = is_dot() ? 0 : warps() * rows * columns() * shape.sum_bytes(),
                      .multiplies = k * rows * columns(),
                      .other_instructions = k * columns() * (1 + rows) * read +
                                            (120 + ending + shape.finish_cost()) * threads(),
                      .loaded_bytes = double(shape.slice) * (columns() * moved_bytes(shape.b) +
                                                             rows * moved_bytes(shape.a)),
                      .round_trips = k / double(span)});
  }

  void launch(const Shape& given, Program& program) const {
    const Shape shape = widened(given);
    const Order a = is_dot() && order_of(shape.a) == order ? order : Order::strided;
    KernelBuilder kernel =
        cuda_kernel(shape, is_dot() ? "cuda_dot.cu" : "cuda_stream.cu", a, order, !is_dot());
    kernel.constant("kRows", rows).constant("kWarps", warps());
    program.steps.emplace_back(kernel.launch({.blocks = blocks(shape), .threads = threads()}));
  }

  int warps() const { return is_dot() ? 4 : 8; }
  int threads() const { return warps() * kWarpThreads; }
  int columns() const { return is_dot() ? warps() : kWarpThreads * kQuad; }
  Index blocks(const Shape& shape) const {
    return shape.batches() * ceil_div(shape.m(), rows) * ceil_div(shape.n(), columns());
  }
};

// The last resort, or with `Reduces` the second half of a split: a thread for each element.
template <bool Reduces>
struct PerElement {
  static constexpr int kThreads = 128;

  static std::string name() { return "general"; }
  static std::string unfit(const Shape&) { return ""; }

  static double predict(const Shape& shape) {
    const auto k = double(shape.slice);
    const bool coalesced = Reduces || order_of(shape.b) == Order::along_outer || shape.k() <= 8;
    return launch_ns(shape, blocks(shape),
                     {.threads = kThreads,
                      .registers = 40,
                      .multiplies = kThreads * k,
                      .other_instructions = kThreads * (8 * k + 80 + shape.finish_cost()),
                      .loaded_bytes = kThreads * k * (coalesced ? 1 : 4),
                      .round_trips = k / (Reduces ? 8 : 4)});
  }

  static void launch(const Shape& shape, Program& program) {
    KernelBuilder kernel = cuda_kernel(shape, Reduces ? "cuda_reduce.cu" : "cuda_general.cu",
                                       Order::strided, Order::strided, /*stores_quads=*/false);
    kernel.constant("kThreads", kThreads);
    program.steps.emplace_back(
        kernel.launch({.blocks = std::min(blocks(shape), kMaxBlocks), .threads = kThreads}));
  }

  static Index blocks(const Shape& shape) {
    return ceil_div(shape.batches() * shape.m() * shape.n(), kThreads);
  }
};

}  // namespace

void offer_cuda_kernels(Catalog<Shape>& catalog) {
  const auto whole = [&]<class Inner>(const Inner& inner) { catalog.offer(Whole<Inner>{inner}); };
  const auto also_split = [&]<class Inner>(const Inner& inner) {
    whole(inner);
    catalog.offer(Split<Inner, PerElement<true>>{inner});
  };
  also_split(Tiled{.rows = 128, .columns = 128, .depth = 8, .thread_rows = 8, .thread_columns = 8});
  also_split(Tiled{.rows = 64, .columns = 64, .depth = 16, .thread_rows = 8, .thread_columns = 4});
  also_split(Tiled{.rows = 32, .columns = 32, .depth = 16, .thread_rows = 4, .thread_columns = 4});
  also_split(Tiled{.rows = 16, .columns = 64, .depth = 16, .thread_rows = 4, .thread_columns = 4});
  also_split(Tiled{.rows = 64, .columns = 16, .depth = 16, .thread_rows = 4, .thread_columns = 4});
  for (const Order order : {Order::along_depth, Order::along_outer}) {
    for (const int rows : {1, 4}) also_split(Skinny{order, rows});
  }
  offer_cuda_last_resort(catalog);
}

void offer_cuda_last_resort(Catalog<Shape>& catalog) { catalog.offer(Whole<PerElement<false>>{}); }

}  // namespace accy::matmul
