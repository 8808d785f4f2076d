#include "families/matmul/cpu_common.hpp"

#include <bit>

#include "families/matmul/catalogs.hpp"
#include "families/matmul/split.hpp"

namespace accy::matmul {
namespace {

// A longer epilogue is compiled once, in a loop, rather than once for each register of a tile.
constexpr double kMostInlinedCost = 12;

bool has_dense_output(const Shape& shape) {
  const auto dense = [](const Matrix& matrix) { return step_of(matrix) != Step::any; };
  return (shape.n() == 1 || step_of(shape.c) == Step::unit) &&
         std::ranges::all_of(shape.extras, dense);
}

}  // namespace

Index lanes_of(const Shape& shape) { return shape.device.cpu.vector_bytes / shape.sum_bytes(); }

Index lanes_within(const Shape& shape, Index length) {
  return std::min(lanes_of(shape), Index(std::bit_floor(std::uint64_t(length))));
}

bool is_native(const Shape& shape) {
  return is_floating(shape.sum) ? shape.a.dtype == shape.sum
                                : bytes_of(shape.a.dtype) == shape.sum_bytes();
}

double fma_cycles(const Shape& shape) {
  const DeviceInfo& device = shape.device;
  const double fused = device.cpu.vector_bytes / 2.0 / device.f32_flops_per_cycle;
  if (is_floating(shape.sum)) return fused;
  return fused * (shape.sum_bytes() == 8 ? 5 : 1.5);
}

std::string unless_k(const Shape& shape) { return shape.k() == 0 ? "needs k and alpha not 0" : ""; }

bool finishes_in_registers(const Shape& shape) {
  return has_dense_output(shape) && shape.finish_cost() <= kMostInlinedCost &&
         shape.part != Part::symmetric;
}

double finish_cycles(const Shape& shape, Index rows, Index columns, Index lanes) {
  const Index scattered = has_dense_output(shape) ? std::min<Index>(columns % lanes, 4) : columns;
  const Index mirrored = shape.part == Part::symmetric ? columns : 0;
  return double(rows) * (2.7 +
                         double(ceil_div(columns, lanes)) * (0.91 + shape.finish_cost() / 2) *
                             vector_slots(shape.device) +
                         double(scattered + 2 * mirrored) * (shape.reads_c ? 2 : 1));
}

double pack_cycles(const Shape& shape, const Matrix& factor, Index outers, Index depth,
                   Order target, Index lanes) {
  const Order order = order_of(factor);
  Index in_squares = 0;
  if (order == Order::along_depth && depth >= lanes) in_squares = round_up(outers, lanes);
  if (order == Order::along_outer) {
    const bool moves_back = target == Order::along_depth && outers >= lanes;
    in_squares = moves_back ? round_up(outers, lanes) : outers / lanes * lanes;
  }
  const Index vectors = in_squares * ceil_div(depth, lanes);
  const Index calls = order == Order::along_depth ? in_squares / lanes : ceil_div(depth, lanes);
  const Index single = std::max<Index>(outers - in_squares, 0);
  return double(vectors) * vector_slots(shape.device) *
             ((order == target ? 2.2 : 2.9) + (is_native(shape) ? 0 : 0.5)) +
         double(calls) * 5.4 + double(single) * (5 + double(depth) * 1.8);
}

RegisterTile square_tile(const DeviceInfo& device) {
  return {6, device.cpu.vector_registers >= 32 ? 4 : 2};
}
RegisterTile narrow_tile(const DeviceInfo& device) {
  return {8, device.cpu.vector_registers >= 32 ? 2 : 1};
}

KernelBuilder cpu_kernel(const Shape& shape, const CpuVariant& variant, const Partition& cut) {
  // A lone column is as good as contiguous.
  std::string steps = formatted("{}", int(shape.n() == 1 ? Step::unit : step_of(shape.c)));
  for (const Matrix& extra : shape.extras) steps += formatted(", {}", int(step_of(extra)));
  KernelBuilder kernel = product_kernel(shape, variant.file, variant.a, variant.b, variant.extents);
  kernel.constant("kWidth", variant.lanes)
      .constant("kTileRows", variant.tile.rows)
      .constant("kShortRows", variant.tile.short_rows)
      .constant("kTileVectors", variant.tile.vectors)
      .flag("kFinishInRegisters", finishes_in_registers(shape))
      .code(formatted("constexpr int kSteps[] = {{{}}};", steps));
  cut.describe(kernel);
  return kernel;
}

void add_workspace(KernelBuilder& kernel, Program& program, const Shape& shape,
                   const Partition& cut, Index sums) {
  // A gap keeps one core's prefetcher out of the lines that the next is writing.
  constexpr Index kGapBytes = 4096;
  sums = round_up(sums, kCacheLineBytes) + (cut.workers > 1 ? kGapBytes / shape.sum_bytes() : 0);
  kernel.pointer("workspace", "void", program.scratch(cut.workers * sums * shape.sum_bytes()))
      .index("worker_words", sums);
}

Index cpu_slices(const Shape& shape) {
  constexpr Index kShortestSlice = 1024;
  constexpr Index kMostSlices = 64;
  constexpr Index kMostSums = Index{1} << 18;
  return Index(std::bit_floor(
      std::uint64_t(std::min({shape.k() / kShortestSlice, kMostSlices,
                              kMostSums / (shape.batches() * shape.m() * shape.n())}))));
}

void Plain::launch(const Shape& shape, Program& program) const {
  const CpuVariant variant{.file = reduces ? "cpu_reduce.cpp" : "cpu_general.cpp",
                           .lanes = lanes_of(shape)};
  program.steps.emplace_back(cpu_kernel(unchained(shape), variant, plan(shape))
                                 .index("chained", is_chained(shape))
                                 .launch());
}

Partition Plain::plan(const Shape& shape) const {
  const Index lanes = lanes_of(shape);
  const auto cycles = [&](Index rows, Index columns) {
    const auto vectors = double(ceil_div(columns, lanes));
    const double step = reduces ? vectors * 1.7 : vectors * 6 + 1.5 * double(columns);
    return 20 + double(rows) * (double(shape.slice) * step + vectors * 4.3) +
           finish_cycles(shape, rows, columns, lanes);
  };
  return partition(shape, {.column_step = lanes, .cycles = cycles});
}

void offer_cpu_last_resort(Catalog<Shape>& catalog) { catalog.offer(Whole<Plain>{}); }

}  // namespace accy::matmul
