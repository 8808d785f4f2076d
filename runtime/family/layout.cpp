#include "runtime/family/layout.hpp"

#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <vector>

namespace accy {

Layout Layout::of(const Tensor& tensor) {
  return {tensor.dtype(), tensor.shape(), tensor.strides()};
}

Layout Layout::row_major(DType dtype, const Dims& shape) { return of(view(nullptr, dtype, shape)); }

Index Layout::size() const {
  return std::accumulate(shape.begin(), shape.end(), Index{1}, std::multiplies());
}

std::optional<int> Layout::block_axis() const {
  for (int axis = rank() - 1; axis >= 0; --axis) {
    if (strides[axis] == 1 && shape[axis] % type_info(dtype).block_elements == 0) return axis;
  }
  return std::nullopt;
}

Layout Layout::as_bytes() const {
  if (!is_quantized(dtype)) return *this;
  Layout bytes{DType::u8, shape, strides};
  const int along = *block_axis();
  for (int axis = 0; axis < rank(); ++axis) {
    Index& weights = (axis == along ? bytes.shape : bytes.strides)[axis];
    weights = bytes_of(dtype, weights);
  }
  return bytes;
}

Layout Layout::packed() const {
  std::vector<int> innermost_first(shape.size());
  std::iota(innermost_first.rbegin(), innermost_first.rend(), 0);
  std::ranges::stable_sort(innermost_first, {}, [&](int axis) { return std::abs(strides[axis]); });
  Layout result = *this;
  Index stride = 1;
  for (const int axis : innermost_first) {
    if (strides[axis] == 0) continue;
    result.strides[axis] = stride;
    stride *= std::max<Index>(shape[axis], 1);
  }
  return result;
}

std::string to_string(const Layout& layout) {
  std::string text = formatted("{}{}", layout.dtype, layout.shape);
  if (layout.strides != Layout::row_major(DType::u8, layout.shape).strides) {
    text += formatted("@{}", layout.strides);
  }
  return text;
}

void expect_kinds(std::string_view tensor_name, const Layout& layout, Kinds accepted) {
  if (accepted.accepts(layout.dtype)) return;
  refuse("{} is {}, but its type must be one of {}", tensor_name, layout, to_string(accepted));
}

int normalize_axis(Index axis, const Layout& layout, std::string_view tensor_name) {
  if (axis < -layout.rank() || axis >= layout.rank()) {
    refuse("axis {} is out of range: {} is {}, of rank {}", axis, tensor_name, layout,
           layout.rank());
  }
  return static_cast<int>(axis < 0 ? axis + layout.rank() : axis);
}

}  // namespace accy
