#pragma once

#include <cstdint>

namespace accy {

// Sizes, strides and offsets, on the host and in kernels.
using Index = std::int64_t;

constexpr Index ceil_div(Index value, Index divisor) { return (value + divisor - 1) / divisor; }
constexpr Index round_up(Index value, Index step) { return ceil_div(value, step) * step; }

}  // namespace accy
