// CUDA's algorithms for the FMA pipes, which take every type.
#pragma once

#include "families/matmul/cuda_common.hpp"

namespace accy::matmul {

// Register tiles fed through double-buffered shared memory.
struct Tiled {
  Tiling tiling;
  int depth;
  int thread_rows;
  int thread_columns;

  std::string name() const;
  std::string unfit(const Shape& shape) const;
  Index slices(const Shape& shape) const { return cuda_slices(shape, tiling.count(shape)); }
  double predict(const Shape& shape) const;
  void launch(const Shape& shape, Program& program) const;

  int threads() const { return tiling.rows / thread_rows * (tiling.columns / thread_columns); }
  // Of a thread.
  int sums() const;
  int registers(const Shape& shape) const;
  bool is_crowded(const Shape& shape) const;
};

// A few rows times a large b, or the transpose of that: `dot` if b is contiguous along k, else
// `stream`.
struct Skinny {
  Order order;
  int rows;

  std::string name() const;
  std::string unfit(const Shape& given) const;
  Index slices(const Shape& shape) const { return cuda_slices(shape, blocks(widened(shape))); }
  double predict(const Shape& given) const;
  void launch(const Shape& given, Program& program) const;

  bool is_dot() const { return order == Order::along_depth; }
  int warps() const { return is_dot() ? 4 : 8; }
  int threads() const { return warps() * kWarpThreads; }
  int columns() const;
  Index blocks(const Shape& shape) const;
};

}  // namespace accy::matmul
