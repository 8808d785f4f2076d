#pragma once

#include "accy/op.hpp"

namespace accy {

// Tensors `e0, e1, ..., out`. An expression of the inputs, element by element. They are broadcast
// to out's shape.
struct Map {
  std::string_view expression = "";
};

template <>
struct detail::OpTraits<Map> {
  static constexpr std::string_view name = "map";
  static constexpr std::tuple fields{
      Field{"expression", &Map::expression, "An expression of the inputs e0, e1, ..."}};
};

}  // namespace accy
