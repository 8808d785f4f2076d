#pragma once

#include "accy/op.hpp"

namespace accy {

// Tensors `keys, out` or `keys, values, keys_out, values_out`. NaN is the greatest key.
// Values come out stable; keys alone that are equal come in any order.
struct Sort {
  std::int64_t axis = -1;
  bool descending = false;
};

// Tensors `keys, indices`. Writes the i32 or i64 positions that would sort the keys stably.
struct Argsort {
  std::int64_t axis = -1;
  bool descending = false;
};

template <>
struct detail::OpTraits<Sort> {
  static constexpr std::string_view name = "sort";
  static constexpr std::tuple fields{Field{"axis", &Sort::axis, "Axis to sort along"},
                                     Field{"descending", &Sort::descending, "Greatest key first"}};
};

template <>
struct detail::OpTraits<Argsort> {
  static constexpr std::string_view name = "argsort";
  static constexpr std::tuple fields{
      Field{"axis", &Argsort::axis, "Axis to sort along"},
      Field{"descending", &Argsort::descending, "Greatest key first"}};
};

}  // namespace accy
