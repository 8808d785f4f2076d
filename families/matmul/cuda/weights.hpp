// Activations times weights of another type, whose columns lie along k. A tile reads its weights
// once, as they are stored, and decodes them into registers.
#pragma once

#include "families/matmul/cuda/tiling.hpp"

namespace accy::matmul {

struct WeightTile {
  static constexpr bool kDecodes = true;

  Tiling tiling;
  int warps = 8;
  bool tensor = false;  // whether it multiplies on tensor cores

  std::string name() const { return tiling.name(tensor ? "weights_mma" : "weights"); }
  std::string unfit(const Shape& given) const;
  Index slices(const Shape& given) const;
  double predict(const Shape& given) const;
  void launch(const Shape& given, Program& program) const;
};

}  // namespace accy::matmul
