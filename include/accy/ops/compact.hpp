#pragma once

#include "accy/op.hpp"

namespace accy {

// Tensors `x, mask, out, count`. The rows of x where mask is not zero, in order, and how many there
// are. Out has x's shape, and its rows from `count` on are left as they were.
struct Compact {};

template <>
struct detail::OpTraits<Compact> {
  static constexpr std::string_view name = "compact";
  static constexpr std::tuple<> fields{};
};

}  // namespace accy
