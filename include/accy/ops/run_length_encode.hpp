#pragma once

#include "accy/op.hpp"

namespace accy {

// Tensors `x, values, offsets, count`. Finds the runs of neighbours that are equal in Sort's order.
// Run i is x[offsets[i]:offsets[i + 1]], and values[i] is its first element. For n elements, values
// has room for n and offsets for n + 1. What lies past the last run is left as it was.
struct RunLengthEncode {};

template <>
struct detail::OpTraits<RunLengthEncode> {
  static constexpr std::string_view name = "run-length-encode";
  static constexpr std::tuple<> fields{};
};

}  // namespace accy
