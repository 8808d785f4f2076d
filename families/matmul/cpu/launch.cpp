#include "families/matmul/cpu/launch.hpp"

#include "families/common/cpu_effort.hpp"

namespace accy::matmul {

bool has_dense_output(const Shape& shape) {
  const auto dense = [](const Matrix& matrix) { return step_of(matrix) != ColumnStep::any; };
  return !shape.steps_vary && (shape.c.columns == 1 || step_of(shape.c) == ColumnStep::unit) &&
         std::ranges::all_of(shape.extras, dense);
}

bool finishes_in_registers(const Shape& shape) {
  // A longer epilogue is compiled once, in a loop, rather than once for each register of a tile.
  constexpr double kMostInlinedCost = 12;
  return has_dense_output(shape) && shape.finish_cost() <= kMostInlinedCost &&
         shape.part != Part::symmetric;
}

KernelBuilder cpu_kernel(const Shape& shape, const CpuVariant& variant, const Partition& cut) {
  const auto known = [&](ColumnStep step) {
    return int(shape.steps_vary ? ColumnStep::any : step);
  };
  // A lone column is as good as contiguous.
  std::string steps =
      formatted("{}", known(shape.c.columns == 1 ? ColumnStep::unit : step_of(shape.c)));
  for (const Matrix& extra : shape.extras) steps += formatted(", {}", known(step_of(extra)));
  KernelBuilder kernel = product_kernel(shape, variant.file, variant.a, variant.b, variant.extents);
  kernel.constant("kWidth", variant.lanes)
      .constant("kTileRows", variant.tile.rows)
      .constant("kShortRows", variant.tile.short_rows)
      .constant("kTileVectors", variant.tile.vectors)
      .flag("kFinishInRegisters", finishes_in_registers(shape))
      .code(formatted("constexpr int kColumnSteps[] = {{{}}};", steps));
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

// An odd count of lines keeps them in different sets of the cache.
Index packed_stride(const Shape& shape, Index depth) {
  const Index line = kCacheLineBytes / shape.sum_bytes();
  return (ceil_div(depth, line) | 1) * line;
}

Index step_depth(const Shape& shape, Index deepest) {
  const Index whole =
      std::max({is_chained(shape) ? kChainDepth : 32, type_info(shape.a.dtype).block_elements,
                type_info(shape.b.dtype).block_elements});
  return round_up(ceil_div(shape.slice, ceil_div(shape.slice, deepest)), whole);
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
