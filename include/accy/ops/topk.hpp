#pragma once

#include "accy/op.hpp"

namespace accy {

// Tensors `x, values, indices`. The first k of the stable sort along the axis, greatest first, and
// their i32 or i64 positions. NaN is the greatest key.
struct TopK {
  std::int64_t k = 1;
  std::int64_t axis = -1;
  bool smallest = false;
};

template <>
struct detail::OpTraits<TopK> {
  static constexpr std::string_view name = "topk";
  static constexpr std::tuple fields{
      Field{"k", &TopK::k, "How many to keep"}, Field{"axis", &TopK::axis, "Axis to select along"},
      Field{"smallest", &TopK::smallest, "Keep the least, least first"}};
};

}  // namespace accy
