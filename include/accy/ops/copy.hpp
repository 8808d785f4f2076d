#pragma once

#include "accy/op.hpp"

namespace accy {

// Tensors `x, out`. Copies x, broadcast to out's shape and cast to out's type.
struct Copy {};

template <>
struct detail::OpTraits<Copy> {
  static constexpr std::string_view name = "copy";
  static constexpr std::tuple<> fields{};
};

}  // namespace accy
