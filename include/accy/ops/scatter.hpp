#pragma once

#include "accy/op.hpp"

namespace accy {

// Tensors `values, indices, out`. Combines slice indices[i] of out, as it stands, with slice i of
// values, in order of i. With no `combine`, the last one wins. Values broadcast to the shape that
// Gather would take from out, and the indices follow Gather's rules.
struct Scatter {
  std::int64_t axis = 0;
  std::string_view combine = "";
};

template <>
struct detail::OpTraits<Scatter> {
  static constexpr std::string_view name = "scatter";
  static constexpr std::tuple fields{
      Field{"axis", &Scatter::axis, "Axis of out that the indices select along"},
      Field{"combine", &Scatter::combine,
            "sum, prod, min, max, or an associative expression of a (earlier) and b (later); "
            "with none, the last value wins"}};
};

}  // namespace accy
