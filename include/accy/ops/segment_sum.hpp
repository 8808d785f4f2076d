#pragma once

#include "accy/op.hpp"

namespace accy {

// Tensors `x, offsets, out`. out[i] is the sum of the rows x[offsets[i]:offsets[i + 1]]. Offsets
// that decrease or lie outside x throw on the CPU, and give zeros on CUDA.
struct SegmentSum {};

template <>
struct detail::OpTraits<SegmentSum> {
  static constexpr std::string_view name = "segment-sum";
  static constexpr std::tuple<> fields{};
};

}  // namespace accy
