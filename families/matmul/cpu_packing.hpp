// The CPU's algorithms that pack a factor. They also take a part of c, and so serve syrk.
#pragma once

#include "families/matmul/cpu_common.hpp"

namespace accy::matmul {

// kernels/cpu_packed.cpp.
struct Packed {
  RegisterTile tile;
  // Computes the transpose of c, which packs a in place of b.
  bool flipped = false;

  std::string name() const {
    return formatted("packed_{}x{}{}", tile.rows, tile.vectors, flipped ? "_t" : "");
  }
  static std::string unfit(const Shape& shape) { return unless_k(shape); }
  static Index slices(const Shape& shape) { return cpu_slices(shape); }
  double predict(const Shape& shape) const { return plan(flipped ? transposed(shape) : shape).ns; }
  void launch(const Shape& given, Program& program) const;

  struct Blocking {
    Index depth;
    Index strip;
  };
  Index columns(const Shape& shape) const { return tile.vectors * lanes_of(shape); }
  Blocking block(const Shape& shape, Index rows, Index block_columns) const;
  Partition plan(const Shape& shape) const;
};

// kernels/cpu_gram.cpp.
struct PackedDots {
  static constexpr Index kMostRows = 128;
  static constexpr Index kColumns = 4;

  // Its vectors are the columns.
  RegisterTile tile;

  explicit PackedDots(const DeviceInfo& device)
      : tile{device.cpu.vector_registers >= 32 ? 6 : 3, kColumns} {}

  std::string name() const { return formatted("dot_{}x{}", tile.rows, kColumns); }
  static std::string unfit(const Shape& given);
  static Index slices(const Shape& shape) { return cpu_slices(shape); }
  double predict(const Shape& shape) const { return plan(widened(shape)).ns; }
  void launch(const Shape& given, Program& program) const;

  Partition plan(const Shape& shape) const;
};

}  // namespace accy::matmul
