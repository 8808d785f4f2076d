// A few rows times a large b, or the transpose of that: `dot` if b is contiguous along k, else
// `stream`.
#pragma once

#include "families/matmul/cuda/launch.hpp"

namespace accy::matmul {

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
