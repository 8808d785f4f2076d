#pragma once

#include "accy/op.hpp"

namespace accy {

// Tensors `x, offsets, out`, as for SegmentSum. out[i] is what Reduce gives for the rows
// x[offsets[i]:offsets[i + 1]].
struct SegmentReduce {
  std::string_view combine = "sum";
  std::string_view identity = "";
};

template <>
struct detail::OpTraits<SegmentReduce> {
  static constexpr std::string_view name = "segment-reduce";
  static constexpr std::tuple fields{
      Field{"combine", &SegmentReduce::combine,
            "sum, prod, min, max, or an associative expression of a (earlier) and b (later)"},
      Field{"identity", &SegmentReduce::identity, "The total of an empty segment"}};
};

}  // namespace accy
