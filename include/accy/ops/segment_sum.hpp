#pragma once

#include "accy/op.hpp"

namespace accy {

// Tensors `x, offsets, out`. out[i] is the sum of the rows x[offsets[i]:offsets[i + 1]]. Offsets
// that decrease or lie outside x are an error, which on CUDA is thrown by the stream's next
// synchronize, or copy to the host.
struct SegmentSum {};

template <>
struct detail::OpTraits<SegmentSum> {
  static constexpr std::string_view name = "segment-sum";
  static constexpr std::tuple<> fields{};
};

}  // namespace accy
