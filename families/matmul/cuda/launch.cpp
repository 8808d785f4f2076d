#include "families/matmul/cuda_common.hpp"

#include "families/matmul/arguments.hpp"
#include "families/matmul/summation.hpp"

namespace accy::matmul {
namespace {

constexpr int kElementThreads = 128;

bool has_row_quads(const Matrix& matrix) { return matrix.row_stride != 1 && has_quads(matrix); }

Index element_blocks(const Shape& shape) {
  return ceil_div(shape.batches() * shape.m() * shape.n(), kElementThreads);
}

}  // namespace

double product_ns(const Shape& shape, CudaEffort effort) {
  effort.bytes = shape.bytes();
  effort.prefetches = true;
  return effort.ns(shape.device);
}

double fma_product_ns(const Shape& shape, CudaEffort effort) {
  // A product of 64-bit integers is made of four narrower ones.
  constexpr double kPartialProducts = 4;
  const bool wide = shape.sum_bytes() == 8;
  effort.pipe = !is_floating(shape.sum) ? Pipe::integer : wide ? Pipe::f64 : Pipe::f32;
  if (effort.pipe == Pipe::integer && wide) effort.multiplies *= kPartialProducts;
  return product_ns(shape, effort);
}

double moved_bytes(const Matrix& factor) {
  return order_of(factor) == Order::strided ? 32 : double(bytes_of(factor.dtype));
}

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
  constexpr std::size_t kTensorC = 3;
  constexpr std::size_t kMaskBits = 31;
  const bool quads = stores_quads && has_row_quads(shape.c);
  Index tensors = Index{quads} << kTensorC;
  for (std::size_t i = 0; quads && i < std::min(shape.extras.size(), kMaskBits - kTensorC - 1);
       ++i) {
    tensors |= Index{has_row_quads(shape.extras[i])} << (kTensorC + 1 + i);
  }
  KernelBuilder kernel = product_kernel(shape, file, a, b);
  kernel.flag("kQuadsC", quads).constant("kQuadTensors", tensors);
  return kernel;
}

std::string Tiling::name(std::string_view algorithm) const {
  const char* const prefix = cover == Cover::whole ? "" : is_gram() ? "gram_" : "triangular_";
  return formatted("{}{}_{}x{}", prefix, algorithm, rows, columns);
}

std::string Tiling::unfit(const Shape& shape) const {
  if (is_gram() && shape.n() > columns) return formatted("needs n of at most {}", columns);
  if (shape.k() > INT32_MAX) return "needs k below 2^31";
  return unless_launchable(shape, count(shape));
}

Index Tiling::count(const Shape& shape) const {
  const Index down = ceil_div(shape.m(), rows);
  return shape.batches() *
         (cover == Cover::whole ? down * ceil_div(shape.n(), columns) : down * (down + 1) / 2);
}

double Tiling::loaded_bytes(const Shape& shape) const {
  const double b = double(std::min<Index>(columns, shape.n())) * moved_bytes(shape.b);
  return double(std::min<Index>(rows, shape.m())) * moved_bytes(shape.a) + (is_gram() ? 0 : b);
}

void Tiling::describe(KernelBuilder& kernel) const {
  // A wave of large tiles should cover about a square of c. Flat ones are for few rows.
  const int group_rows = rows < 32 ? 2 : rows < 64 ? 4 : columns > rows ? 16 : 8;
  kernel.constant("kRows", rows)
      .constant("kColumns", columns)
      .constant("kGroupRows", group_rows)
      .flag("kGram", is_gram());
}

double PerElement::predict(const Shape& shape) const {
  const auto k = double(shape.slice);
  const bool coalesced = reduces || order_of(shape.b) == Order::along_outer || shape.k() <= 8;
  return fma_product_ns(shape, {.blocks = element_blocks(shape),
                                .threads = kElementThreads,
                                .registers = 40,
                                .instructions = 8 * k + 80 + shape.finish_cost(),
                                .round_trips = k / (reduces ? 16 : 4),
                                .multiplies = kElementThreads * k,
                                .cache_traffic = kElementThreads * k * (coalesced ? 1 : 4)});
}

void PerElement::launch(const Shape& shape, Program& program) const {
  KernelBuilder kernel =
      cuda_kernel(unchained(shape), reduces ? "cuda_reduce.cu" : "cuda_general.cu", Order::strided,
                  Order::strided, /*stores_quads=*/false);
  kernel.constant("kThreads", kElementThreads).index("chained", is_chained(shape));
  program.steps.emplace_back(kernel.launch(
      {.blocks = std::min(element_blocks(shape), kMaxBlocks), .threads = kElementThreads}));
}

}  // namespace accy::matmul
