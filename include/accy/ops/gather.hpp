#pragma once

#include "accy/op.hpp"

namespace accy {

// Tensors `x, indices, out`. NumPy's take: out has the shape of x, with that of the indices in
// place of the axis. A negative index counts from the end. One that is out of range is an error,
// which on CUDA is thrown by the stream's next synchronize, or copy to the host.
struct Gather {
  std::int64_t axis = 0;
};

template <>
struct detail::OpTraits<Gather> {
  static constexpr std::string_view name = "gather";
  static constexpr std::tuple fields{
      Field{"axis", &Gather::axis, "Axis that the indices select along"}};
};

}  // namespace accy
