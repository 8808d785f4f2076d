// Register tiles on the FMA pipes, fed through double-buffered shared memory. They take every type.
#pragma once

#include "families/matmul/cuda/tiling.hpp"

namespace accy::matmul {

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

}  // namespace accy::matmul
