#include "families/common/fold.hpp"

#include <algorithm>
#include <cstdlib>
#include <numeric>

namespace accy {

Index Walk::count() const {
  return std::accumulate(sizes.begin(), sizes.end(), Index{1}, std::multiplies());
}

void Walk::append(Index size, const Dims& steps) {
  sizes.push_back(size);
  strides.resize(steps.size());
  for (std::size_t t = 0; t < steps.size(); ++t) strides[t].push_back(steps[t]);
}

Dims Walk::steps(int axis) const {
  Dims along;
  for (const Dims& tensor : strides) along.push_back(tensor[axis]);
  return along;
}

Walk Walk::pick(std::span<const int> axes) const {
  Walk walk{.sizes = {}, .strides = std::vector<Dims>(strides.size())};
  for (const int axis : axes) walk.append(sizes[axis], steps(axis));
  return walk;
}

Walk Walk::merged() const {
  Walk walk = pick({});
  for (int axis = 0; axis < rank(); ++axis) {
    if (sizes[axis] == 1) continue;
    const int last = walk.rank() - 1;
    bool merges = last >= 0;
    for (std::size_t t = 0; merges && t < strides.size(); ++t) {
      merges = walk.strides[t][last] == strides[t][axis] * sizes[axis];
    }
    if (merges) {
      walk.sizes[last] *= sizes[axis];
      for (std::size_t t = 0; t < strides.size(); ++t) walk.strides[t][last] = strides[t][axis];
    } else {
      walk.append(sizes[axis], steps(axis));
    }
  }
  if (walk.sizes.empty()) walk.append(1, std::vector<Index>(strides.size()));
  return walk;
}

Walk Walk::without(int axis, int another) const {
  Walk walk = *this;
  for (const int dropped : {axis, another}) {
    if (dropped >= 0) walk.sizes[dropped] = 1;
  }
  return walk.merged();
}

Walk Walk::plane(int row_axis) const {
  Walk walk;
  walk.append(row_axis < 0 ? 1 : sizes[row_axis], steps(std::max(row_axis, 0)));
  walk.append(sizes[rank() - 1], steps(rank() - 1));
  return walk;
}

Walk Walk::in_packs(Index width) const {
  Walk walk = *this;
  const int last = rank() - 1;
  walk.strides.emplace_back(std::vector<Index>(rank()))[last] = 1;
  walk.sizes[last] = ceil_div(sizes[last], width);
  for (Dims& tensor : walk.strides) tensor[last] *= width;
  return walk;
}

Walk fold(const Dims& shape, std::span<const Dims> strides) {
  const Walk walk{shape, {strides.begin(), strides.end()}};
  const Dims& last = strides.back();
  const auto size_of_step = [](Index stride) { return std::abs(stride); };
  if (std::ranges::is_sorted(last, std::greater(), size_of_step)) return walk.merged();
  std::vector<int> order(shape.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](int axis) { return std::abs(last[axis]); });
  return walk.pick(order).merged();
}

Index row_alignment(const Operand& operand, Index offset, const Dims& strides) {
  Index elements = ceil_div(std::gcd<Index>(operand.alignment, offset), bytes_of(operand.dtype));
  for (std::size_t axis = 0; axis + 1 < strides.size(); ++axis) {
    elements = std::gcd(elements, strides[axis]);
  }
  return elements;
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

Tensor broadcast_to(const Tensor& tensor, const Dims& shape) {
  return view(tensor.data(), tensor.dtype(), shape, *broadcast_strides(Layout::of(tensor), shape));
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
