#include "families/matmul/cpu_common.hpp"

#include <bit>

#include "families/matmul/arguments.hpp"

namespace accy::matmul {
namespace {

// A longer epilogue is compiled once, in a loop, rather than once for each register of a tile.
constexpr double kMostInlinedCost = 12;

bool has_dense_output(const Shape& shape) {
  const auto dense = [](const Matrix& matrix) { return step_of(matrix) != Step::any; };
  return step_of(shape.c) == Step::unit && std::ranges::all_of(shape.extras, dense);
}

}  // namespace

Index lanes_of(const Shape& shape) { return shape.device.cpu.vector_bytes / shape.sum_bytes(); }

bool is_native(const Shape& shape) {
  return is_floating(shape.accumulator) ? shape.a.dtype == shape.accumulator
                                        : bytes_of(shape.a.dtype) == shape.sum_bytes();
}

double fma_cycles(const Shape& shape) {
  const DeviceInfo& device = shape.device;
  const double fused = device.cpu.vector_bytes / 2.0 / device.f32_flops_per_cycle;
  if (is_floating(shape.accumulator)) return fused;
  return fused * (shape.sum_bytes() == 8 ? 5 : 1.5);
}

bool finishes_in_registers(const Shape& shape) {
  return has_dense_output(shape) && shape.finish_cost() <= kMostInlinedCost;
}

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

void add_workspace(KernelBuilder& kernel, Program& program, const Shape& shape,
                   const Partition& cut, Index sums) {
  sums = round_up(sums, kLineBytes);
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

}  // namespace accy::matmul
