#pragma once

#include "accy/op.hpp"

namespace accy {

// Tensors `e0, e1, ..., out`. An expression of the inputs, element by element. They are broadcast
// to out's shape.
//
// It may reduce whole rows with sum, mean, max and min, as in "e0 - mean(e0)". If its value is then
// the same all along a row, out may have an extent of 1 there.
struct Map {
  std::string_view expression = "";
  std::int64_t axis = -1;  // of the rows; a negative one counts from the last
};

template <>
struct detail::OpTraits<Map> {
  static constexpr std::string_view name = "map";
  static constexpr std::tuple fields{
      Field{"expression", &Map::expression, "An expression of the inputs e0, e1, ..."},
      Field{"axis", &Map::axis, "The axis along which the expression's reductions go"}};
};

}  // namespace accy
