#pragma once

#include "accy/op.hpp"

namespace accy {

// Tensors `x, indices, out`, of one rank. NumPy's take_along_axis: each element of out has an index
// of its own along the axis, and the other axes broadcast. The indices follow Gather's rules.
struct TakeAlongAxis {
  std::int64_t axis = -1;
};

template <>
struct detail::OpTraits<TakeAlongAxis> {
  static constexpr std::string_view name = "take-along-axis";
  static constexpr std::tuple fields{
      Field{"axis", &TakeAlongAxis::axis, "Axis that the indices select along"}};
};

}  // namespace accy
