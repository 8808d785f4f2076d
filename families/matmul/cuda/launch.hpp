// What CUDA's algorithms share: their launches' common part, and counts for the cost model.
#pragma once

#include <string>
#include <string_view>

#include "families/common/cuda_effort.hpp"
#include "families/common/kernel_builder.hpp"
#include "families/matmul/shape.hpp"

namespace accy::matmul {

// The time of a product's launch. It reads its factors ahead, and moves each byte once.
double product_ns(const Shape& shape, CudaEffort effort);
// The same for one that multiplies on the FMA pipes, in the type of its sums.
double fma_product_ns(const Shape& shape, CudaEffort effort);

// Bytes that reading one element moves, where a stride wastes the rest of its sector.
double moved_bytes(const Matrix& factor);

// Enough slices of k to fill a large GPU with blocks, which also bounds the workspace.
Index cuda_slices(const Shape& shape, Index blocks);

std::string unless_launchable(const Shape& shape, Index blocks);

// Starts a launch with all that kernels/cuda_output.cuh needs.
KernelBuilder cuda_kernel(const Shape& shape, std::string_view file, Order a, Order b,
                          bool stores_quads);

// How tiles cover c; the host's side of kernels/cuda_order.cuh.
struct Tiling {
  // `triangular` has the square tiles of one half, and `gram` one tile with a single factor.
  enum class Cover { whole, triangular, gram };

  int rows;
  int columns;
  Cover cover = Cover::whole;

  bool is_gram() const { return cover == Cover::gram; }
  std::string name(std::string_view algorithm) const;
  std::string unfit(const Shape& shape) const;
  Index count(const Shape& shape) const;
  // Of both factors, for each step along k: what a tile has room for, and the bytes that it reads.
  int outers() const { return rows + (is_gram() ? 0 : columns); }
  double loaded_bytes(const Shape& shape) const;
  void describe(KernelBuilder& kernel) const;
};

// The last resort, or the second half of a split: a thread for each element.
struct PerElement {
  bool reduces = true;

  static std::string name() { return "general"; }
  static std::string unfit(const Shape& /*shape*/) { return ""; }
  double predict(const Shape& shape) const;
  void launch(const Shape& shape, Program& program) const;
};

}  // namespace accy::matmul
