#pragma once

#include "accy/op.hpp"

namespace accy {

// Tensors `x, out`. Totals over some axes, or with none listed over all. Out drops those axes, or
// keeps them with size 1.
struct Reduce {
  Dims axes = {};
  std::string_view combine = "sum";
  std::string_view identity = "";
};

template <>
struct detail::OpTraits<Reduce> {
  static constexpr std::string_view name = "reduce";
  static constexpr std::tuple fields{
      Field{"axes", &Reduce::axes, "Axes to total over; none means all"},
      Field{"combine", &Reduce::combine,
            "sum, prod, min, max, or an associative expression of a (earlier) and b (later)"},
      Field{"identity", &Reduce::identity, "The total of no elements"}};
};

}  // namespace accy
