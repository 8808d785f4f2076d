#pragma once

#include "accy/op.hpp"

namespace accy {

// Tensors `x, out` or `x, heads, out`. Running totals along an axis; a non-zero in `heads` marks
// the lowest index of a segment.
struct Scan {
  std::int64_t axis = -1;
  std::string_view combine = "sum";
  std::string_view identity = "";
  bool exclusive = false;
  bool reverse = false;
};

template <>
struct detail::OpTraits<Scan> {
  static constexpr std::string_view name = "scan";
  static constexpr std::tuple fields{
      Field{"axis", &Scan::axis, "Axis to scan along"},
      Field{"combine", &Scan::combine,
            "sum, prod, min, max, or an associative expression of a (earlier) and b (later)"},
      Field{"identity", &Scan::identity, "The expression's identity, for an exclusive scan"},
      Field{"exclusive", &Scan::exclusive, "Leave each element out of its own total"},
      Field{"reverse", &Scan::reverse, "Run from the highest index down"}};
};

}  // namespace accy
