// How tiles cover c; the host's side of kernels/cuda/tile_order.cuh.
#pragma once

#include "families/matmul/cuda/launch.hpp"

namespace accy::matmul {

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

}  // namespace accy::matmul
