// Shapes and strides, reduced to the few loops that a kernel needs.
#pragma once

#include "runtime/family.hpp"

namespace accy {

// Several tensors stepping through one index space, outermost axis first. It has at least one axis.
// Kernels have a twin, Walk<Rank, Tensors>, that turns a flat position into each tensor's offset.
struct Walk {
  Dims sizes;
  std::vector<Dims> strides;  // of each tensor, in elements

  int rank() const { return static_cast<int>(sizes.size()); }
  Index count() const;

  // Adds an innermost axis, with a stride for each tensor.
  void append(Index size, const Dims& steps);
  // Each tensor's stride along an axis.
  Dims steps(int axis) const;
  // These axes, in this order.
  Walk pick(std::span<const int> axes) const;
  // The same positions in the same order, without axes of size 1, and with neighbours merged where
  // every tensor allows.
  Walk merged() const;
  // Merged, after dropping an axis or two. An axis of -1 drops nothing.
  Walk without(int axis, int another = -1) const;
  // Two axes: the rows along that one, or for -1 a single row, and then the innermost.
  Walk plane(int row_axis) const;
  // With the innermost axis taken `width` elements at a time, and one more tensor: the column at
  // which each such pack starts.
  Walk in_packs(Index width) const;
};

// The shortest walk over `shape`, for work that may be done in any order. It drops axes of size 1,
// orders the rest by the last tensor's strides, and merges neighbours where every tensor allows.
Walk fold(const Dims& shape, std::span<const Dims> strides);

// What the start of every innermost row is aligned to, in elements, for a walk with these strides
// that starts `offset` bytes into the operand. It is 1 also for complex elements that are
// aligned only as their parts are.
Index row_alignment(const Operand& operand, Index offset, const Dims& strides);

// Tensors of one shape, seen as rows along one axis.
struct Rows {
  Index length = 1;
  Dims steps;  // each tensor's stride along the row; 1 if the length is
  Walk walk;   // over the rows
};

Rows fold_rows(std::span<const Operand> operands, int axis);

// NumPy's broadcasting. Empty if the shapes do not allow it.
std::optional<Dims> broadcast_shapes(const Dims& left, const Dims& right);
std::optional<Dims> broadcast_strides(const Layout& layout, const Dims& shape);
// For a host tensor whose shape allows it.
Tensor broadcast_to(const Tensor& tensor, const Dims& shape);

// Dense, with `axis` innermost: what to stage an operand as when a kernel needs contiguous rows.
Layout with_contiguous_rows(const Layout& layout, int axis);

Dims without_axis(const Dims& dims, int axis);

}  // namespace accy
