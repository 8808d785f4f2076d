// What CUDA's algorithms share: their launches' common part, and the terms of their cost models,
// which count instructions and bytes against the device's properties.
#pragma once

#include <string>
#include <string_view>

#include "families/common/cuda_effort.hpp"
#include "families/common/kernel_builder.hpp"
#include "families/matmul/shape.hpp"

namespace accy::matmul {

// One block's work, from which a launch's time follows.
struct BlockCost {
  int threads = 0;
  int registers = 0;
  Index shared_bytes = 0;
  double multiplies = 0;  // on the FMA pipes
  double other_instructions = 0;
  double pipe_cycles = 0;   // of the tensor cores or shared memory, whichever is busier
  int pipe_warps = 1;       // that share those cycles
  double loaded_bytes = 0;  // from L2
  double round_trips = 0;   // to global memory, one after another
};

double launch_ns(const Shape& shape, Index blocks, const BlockCost& block);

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
