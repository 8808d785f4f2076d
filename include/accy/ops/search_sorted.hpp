#pragma once

#include "accy/op.hpp"

namespace accy {

// Tensors `sorted, x, out`. For each element of x, how many in a row of `sorted` come before it in
// Sort's ascending order. The rows lie along the last axis, and the others broadcast against x's.
struct SearchSorted {
  bool right = false;
};

template <>
struct detail::OpTraits<SearchSorted> {
  static constexpr std::string_view name = "search-sorted";
  static constexpr std::tuple fields{
      Field{"right", &SearchSorted::right, "Count the equal elements too"}};
};

}  // namespace accy
