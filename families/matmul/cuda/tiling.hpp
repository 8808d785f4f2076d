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

  std::string name(std::string_view algorithm) const {
    const char* const prefix = cover == Cover::whole ? "" : is_gram() ? "gram_" : "triangular_";
    return formatted("{}{}_{}x{}", prefix, algorithm, rows, columns);
  }

  std::string unfit(const Shape& shape) const {
    if (is_gram() && shape.n() > columns) {
      return formatted("needs n of at most {}", columns / shape.b.parts());
    }
    if (shape.k() > INT32_MAX) return "needs k below 2^31";
    return unless_launchable(shape, count(shape));
  }

  Index count(const Shape& shape) const {
    const Index down = ceil_div(shape.m(), rows);
    return shape.batches() *
           (cover == Cover::whole ? down * ceil_div(shape.n(), columns) : down * (down + 1) / 2);
  }

  // Of both factors, for each step along k: what a tile has room for, and the bytes that it reads.
  int outers() const { return rows + (is_gram() ? 0 : columns); }

  double loaded_bytes(const Shape& shape) const {
    const double b = double(std::min<Index>(columns, shape.n())) * moved_bytes(shape.b);
    return double(std::min<Index>(rows, shape.m())) * moved_bytes(shape.a) + (is_gram() ? 0 : b);
  }

  void describe(KernelBuilder& kernel) const {
    // A wave of large tiles should cover about a square of c. Flat ones are for few rows.
    const int group_rows = rows < 32 ? 2 : rows < 64 ? 4 : columns > rows ? 16 : 8;
    kernel.constant("kRows", rows)
        .constant("kColumns", columns)
        .constant("kGroupRows", group_rows)
        .flag("kGram", is_gram());
  }
};

}  // namespace accy::matmul
