#include "families/common/fold.hpp"

#include <algorithm>
#include <cstdlib>

namespace accy {

Index Walk::count() const { return Layout{.shape = sizes}.size(); }

Walk fold(const Dims& shape, std::span<const Dims> strides) {
  std::vector<std::size_t> order;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] != 1) order.push_back(axis);
  }
  std::ranges::stable_sort(order, std::greater(),
                           [&](std::size_t axis) { return std::abs(strides.back()[axis]); });

  Walk walk{.sizes = {}, .strides = std::vector<Dims>(strides.size())};
  for (const std::size_t axis : order) {
    const int last = walk.rank() - 1;
    bool merges = last >= 0;
    for (std::size_t t = 0; merges && t < strides.size(); ++t) {
      merges = walk.strides[t][last] == strides[t][axis] * shape[axis];
    }
    if (merges) {
      walk.sizes[last] *= shape[axis];
      for (std::size_t t = 0; t < strides.size(); ++t) walk.strides[t][last] = strides[t][axis];
    } else {
      walk.sizes.push_back(shape[axis]);
      for (std::size_t t = 0; t < strides.size(); ++t) walk.strides[t].push_back(strides[t][axis]);
    }
  }
  if (walk.sizes.empty()) walk = {.sizes = {1}, .strides = std::vector(strides.size(), Dims{0})};
  return walk;
}

Rows fold_rows(std::span<const Operand> operands, int axis) {
  Rows rows;
  rows.length = operands[0].shape[axis];
  std::vector<Dims> strides;
  for (const Operand& operand : operands) {
    rows.steps.push_back(rows.length == 1 ? 1 : operand.strides[axis]);
    strides.push_back(without_axis(operand.strides, axis));
  }
  rows.walk = fold(without_axis(operands[0].shape, axis), strides);
  return rows;
}

std::optional<Dims> broadcast_shapes(const Dims& left, const Dims& right) {
  const Dims& shorter = left.size() < right.size() ? left : right;
  Dims shape = left.size() < right.size() ? right : left;
  Index* size = shape.end() - shorter.size();
  for (const Index other : shorter) {
    if (*size != other && *size != 1 && other != 1) return std::nullopt;
    if (*size == 1) *size = other;
    ++size;
  }
  return shape;
}

std::optional<Dims> broadcast_strides(const Layout& layout, const Dims& shape) {
  if (broadcast_shapes(layout.shape, shape) != shape) return std::nullopt;
  Dims strides;
  while (strides.size() + layout.shape.size() < shape.size()) strides.push_back(0);
  for (int axis = 0; axis < layout.rank(); ++axis) {
    strides.push_back(layout.shape[axis] == 1 ? 0 : layout.strides[axis]);
  }
  return strides;
}

Layout with_contiguous_rows(const Layout& layout, int axis) {
  Layout dense = layout;
  Index stride = layout.shape[axis];
  for (int other = layout.rank() - 1; other >= 0; --other) {
    dense.strides[other] = other == axis ? 1 : stride;
    if (other != axis) stride *= layout.shape[other];
  }
  return dense;
}

Dims without_axis(const Dims& dims, int axis) {
  Dims rest;
  for (int other = 0; other < static_cast<int>(dims.size()); ++other) {
    if (other != axis) rest.push_back(dims[other]);
  }
  return rest;
}

}  // namespace accy
