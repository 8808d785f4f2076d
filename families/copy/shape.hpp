// A copy as its algorithms see it.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "families/common/kernel_builder.hpp"

namespace accy::copying {

// One axis of the walk.
struct Axis {
  Index size = 1;
  Index x_stride = 0;
  Index out_stride = 0;
};

// Two axes that a kernel loops over itself, and a walk over all the others.
struct Planes {
  Walk walk;
  Axis rows;
  Axis columns;  // the output's innermost axis
};

struct Shape {
  explicit Shape(const Request& request);

  DeviceInfo device;
  // Casts that only move bits have unsigned types here, so that they share kernels.
  DType in_type;
  DType out_type;
  // Over x and out. Out's strides are positive: a reversed axis is walked from its far end.
  Walk walk;
  BufferRef x;
  BufferRef out;
  // What the start of every row is aligned to, in elements.
  Index x_alignment = 1;
  Index out_alignment = 1;

  Axis axis(int index) const;
  Axis columns() const { return axis(walk.rank() - 1); }
  // The outer axis along which x is contiguous, if the copy is a transposition.
  std::optional<int> transposed_axis() const;
  // `row_axis` is -1 for none.
  Planes planes(int row_axis) const;

  double elements() const { return static_cast<double>(walk.count()); }
  // The bytes that memory moves if it moves `line` at a time, and no line is used twice.
  double traffic(Index line) const;
  Index widest() const { return std::max(bytes_of(in_type), bytes_of(out_type)); }
  // Whether CUDA can move rows in packs that are 16 bytes on the wider side.
  bool packs_aligned() const { return std::min(x_alignment, out_alignment) >= 16 / widest(); }

  ProblemKey key() const;
  // With the types and both pointers in place.
  KernelBuilder kernel(std::string_view file) const;
};

void offer_cpu_algorithms(Catalog<Shape>& catalog);
void offer_cuda_algorithms(Catalog<Shape>& catalog);

}  // namespace accy::copying
