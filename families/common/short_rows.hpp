// How a CPU kernel takes short rows into its lanes, with kernels/cpu_interleave.hpp.
#pragma once

#include <bit>

#include "runtime/family.hpp"

namespace accy {

// The longest rows that are shuffled whole. Each such length has its own kernel.
inline constexpr Index kLongestWholeRow = 16;

// Contiguous rows of that length, whose elements are shuffled as that type.
struct ShortRows {
  Index length;
  DType dtype;
  bool end_to_end;

  Index piece() const { return 16 / bytes_of(dtype); }
  bool whole() const { return end_to_end && length <= kLongestWholeRow; }
  bool fit() const { return !is_complex(dtype) && length > 1 && (whole() || length > piece()); }

  // The vectors that hold a row in each lane, and the shuffles for each, one way.
  Index columns() const { return whole() ? length : round_up(length, piece()); }
  double shuffles() const { return std::countr_zero(std::uint64_t(piece())); }
};

}  // namespace accy
