#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "accy/tensor.hpp"
#include "runtime/family/types.hpp"
#include "support/math.hpp"
#include "support/text.hpp"

namespace accy {

inline constexpr int kMaxRank = 64;
// Of a tensor or a workspace. No machine addresses more, and sums of a few such cannot overflow.
inline constexpr Index kMaxBytes = Index{1} << 57;

// The offsets from element (0, ..., 0) that a layout covers: [begin, end), in bytes.
struct Reach {
  Index begin = 0;
  Index end = 0;

  Index bytes() const { return end - begin; }
};

inline Reach reach_of(DType dtype, const Dims& shape, const Dims& strides) {
  Reach elements{.begin = 0, .end = 1};
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 0) return {};
    (strides[axis] < 0 ? elements.begin : elements.end) += (shape[axis] - 1) * strides[axis];
  }
  return {bytes_of(dtype, elements.begin), bytes_of(dtype, elements.end)};
}

// A tensor without its address.
struct Layout {
  DType dtype = DType::f32;
  Dims shape{};
  Dims strides{};

  static Layout of(const Tensor& tensor);
  static Layout row_major(DType dtype, const Dims& shape);

  int rank() const { return static_cast<int>(shape.size()); }
  Index size() const;
  // For a quantised type, the axis along which its blocks lie. A Tensor always has one.
  std::optional<int> block_axis() const;
  // The same memory as u8 if it is quantised, with that axis counting bytes. Any other is itself.
  Layout as_bytes() const;
  Reach reach() const { return reach_of(dtype, shape, strides); }
  // The same shape without gaps or negative strides. Axes keep their order in memory, and broadcast
  // axes stay broadcast.
  Layout packed() const;
  Tensor at(void* data, Device device = cpu()) const {
    return view(data, dtype, shape, strides, device);
  }

  bool operator==(const Layout&) const = default;
};

// "f32[128, 64]", with the strides after an @ unless they are row-major.
std::string to_string(const Layout& layout);
template <>
inline constexpr bool kPrintable<Layout> = true;

// Refuses a tensor whose type is of none of those kinds, or that no kernel knows.
void expect_kinds(std::string_view tensor_name, const Layout& layout, Kinds accepted);

// An axis counted from the front. Refuses one that a tensor of this layout lacks.
int normalize_axis(Index axis, const Layout& layout, std::string_view tensor_name);

}  // namespace accy
