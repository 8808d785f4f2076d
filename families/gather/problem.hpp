// A gather as its algorithms see it.
#pragma once

#include <string_view>

#include "families/common/cuda_effort.hpp"
#include "families/common/kernel_builder.hpp"

namespace accy::gathering {

struct Shape {
  static constexpr int kX = 0;
  static constexpr int kIndices = 1;
  static constexpr int kOut = 2;

  // The operands are x, indices and out.
  Shape(DeviceInfo device_info, std::span<const Operand> operands, int gathered_axis);

  DeviceInfo device;
  DType in_type;
  DType index_type;
  DType out_type;
  BufferRef starts[3] = {BufferRef::of_operand(0), BufferRef::of_operand(1),
                         BufferRef::of_operand(2)};
  int axis;
  Index axis_size;    // of x
  Index axis_stride;  // in x
  Index index_count;
  // Over out's elements. X's offsets leave out what the index adds.
  Walk walk;
  // What every row of x and out is aligned to, in elements.
  Index alignment = 1;

  int column_axis() const { return walk.rank() - 1; }
  Index columns() const { return walk.sizes[column_axis()]; }
  Index step(int tensor) const { return walk.strides[tensor][column_axis()]; }
  double elements() const { return static_cast<double>(walk.count()); }
  Index widest() const { return std::max(bytes_of(in_type), bytes_of(out_type)); }
  // Whether one index selects a whole row, contiguous on both sides.
  bool moves_rows() const { return step(kX) == 1 && step(kIndices) == 0 && step(kOut) == 1; }
  // Whether CUDA can move those rows in whole packs, of 16 bytes on the wider side.
  bool moves_packs() const;
  // The bytes that memory moves, `line` at a time, if indices are random.
  double traffic(Index line) const;

  ProblemKey key() const;
  // With the types, the pointers and the gathered axis.
  KernelBuilder kernel(std::string_view file) const;
};

// Compact uses it too.
struct CudaPacks {
  bool vector = false;
  Index unroll = 4;
  bool skips_bad = false;  // leaves out as it is, and refuses nothing

  std::string name() const;
  std::string unfit(const Shape& shape) const;
  double predict(const Shape& shape) const { return effort(shape).ns(shape.device); }
  Program lower(const Shape& shape) const;

  Index width(const Shape& shape) const { return vector ? 16 / shape.widest() : 1; }
  CudaEffort effort(const Shape& shape) const;
};

void offer_algorithms(Catalog<Shape>& catalog);

}  // namespace accy::gathering
