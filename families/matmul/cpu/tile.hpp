// Register tiles, and the vectors of sums that they are made of.
#pragma once

#include <algorithm>
#include <bit>

#include "families/matmul/problem.hpp"

namespace accy::matmul {

// Sums in a vector register.
inline Index lanes_of(const Shape& shape) {
  return shape.device.cpu.vector_bytes / shape.sum_bytes();
}

// The same, or fewer for lines of that length: vectors may overlap, but not be longer than a line.
inline Index lanes_within(const Shape& shape, Index length) {
  return std::min(lanes_of(shape), Index(std::bit_floor(std::uint64_t(length))));
}

// Whether a factor's elements are sums already, and so need no conversion.
inline bool is_native(const Shape& shape, const Matrix& factor) {
  return is_floating(shape.sum) ? factor.dtype == shape.sum
                                : bytes_of(factor.dtype) == shape.sum_bytes();
}

// The registers that sum a tile of c. Tiles of `short_rows` make up the last rows.
struct RegisterTile {
  Index rows = 1;
  Index vectors = 1;
  Index short_rows = rows == 6 ? 4 : ceil_div(rows, 2);

  // Sums cost(height) over the tiles that cover that many rows, as the kernels' tile_height does.
  template <class Cost>
  double over_rows(Index count, Cost cost) const {
    const Index whole = std::max<Index>(count / rows - 1, 0);
    double total = double(whole) * cost(rows);
    for (Index left = count - whole * rows; left > 0;) {
      const bool is_short = left <= short_rows || (left > rows && left <= 2 * short_rows);
      total += cost(is_short ? short_rows : rows);
      left -= is_short ? short_rows : rows;
    }
    return total;
  }
};

inline bool has_32_registers(const DeviceInfo& device) { return device.cpu.vector_registers >= 32; }

// The tiles that leave registers for one row of b and one element of a.
inline RegisterTile square_tile(const DeviceInfo& device) {
  return {6, has_32_registers(device) ? 4 : 2};
}
inline RegisterTile narrow_tile(const DeviceInfo& device) {
  return {8, has_32_registers(device) ? 2 : 1};
}

}  // namespace accy::matmul
