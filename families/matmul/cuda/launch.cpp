#include "families/matmul/cuda/launch.hpp"

#include "families/matmul/arguments.hpp"

namespace accy::matmul {
namespace {

bool has_row_quads(const Matrix& matrix) { return matrix.row_stride != 1 && has_quads(matrix); }

}  // namespace

double product_ns(const Shape& shape, CudaEffort effort) {
  // For a division by a batch axis, and tests that a kernel for one size leaves out.
  constexpr double kAnySizeInstructions = 30;
  if (shape.device.any_size) effort.instructions += kAnySizeInstructions;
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
  return order_of(factor) == Order::strided ? 32 : element_bytes(factor);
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

void narrow(std::initializer_list<Matrix*> matrices) {
  for (Matrix* matrix : matrices) matrix->alignment = alignment_of(matrix->dtype);
}

bool has_output_quads(const Shape& shape) {
  const auto follows = [&](const Matrix& extra) {
    return !shape.device.any_size || extra.column_stride != 1 || has_row_quads(extra);
  };
  return has_row_quads(shape.c) && std::ranges::all_of(shape.stored_extras(), follows);
}

// Quads that a kernel does not use are left out, to spare it a compile.
KernelBuilder cuda_kernel(const Shape& shape, std::string_view file, Order a, Order b,
                          bool stores_quads) {
  constexpr std::size_t kMaskBits = 31;
  const bool quads = stores_quads && has_output_quads(shape);
  Index tensors = Index{quads} << kTensorC;
  for (std::size_t i = 0; quads && i < std::min(shape.extras.size(), kMaskBits - kFirstExtra);
       ++i) {
    tensors |= Index{has_row_quads(shape.extras[i])} << (kFirstExtra + i);
  }
  KernelBuilder kernel = product_kernel(shape, file, a, b);
  kernel.flag("kQuadsC", quads).constant("kQuadTensors", tensors);
  return kernel;
}

KernelBuilder fma_kernel(const Shape& shape, std::string_view file, Order a, Order b,
                         bool stores_quads) {
  KernelBuilder kernel = cuda_kernel(shape, file, a, b, stores_quads);
  kernel.flag("kQuadsA", a != Order::strided && has_quads(shape.a))
      .flag("kQuadsB", b != Order::strided && has_quads(shape.b));
  return kernel;
}

}  // namespace accy::matmul
