// pack.hpp for a quantised factor, which is decoded on the way. Along k it is whole blocks.
#pragma once

#include "families/matmul/kernels/cpu/block_lanes.hpp"
#include "families/matmul/kernels/cpu/pack.hpp"

using given::kWidth;

// Decodes kWidth rows side by side into a panel, whose steps along k are `Pitch` apart.
template <Quantized Format, int Pitch>
ACCY_FN void pack_lanes(const LaneRows& rows, Index depth, Sum* __restrict to) {
#pragma nounroll
  for (Index at = 0; at < depth / Format::kWeights * Format::kBytes; at += Format::kBytes) {
    const BlockLanes<Format> block(rows, at);
    const ScaleLanes<Format> scales(block);
#pragma nounroll
    for (u32 number = 0; number < scales.kGroups; ++number) {
      const GroupLanes<Format> group(block, scales, number);
#pragma unroll
      for (int i = 0; i < Format::kGroup; ++i, to += Pitch)
        store(to, convert<Sum>(group.weight(i)));
    }
  }
}

template <Order Contiguous, Quantized Format, class Destination>
[[gnu::noinline]] static void pack(const Factor<Contiguous, Format> factor, Index outers,
                                   Index padded, Index depth, const Destination to) {
  align_spills();
  constexpr bool kIntoPanels = Destination::kOrder == Order::along_outer;
  if constexpr (Contiguous == Order::along_depth && kIntoPanels && kWidth >= 4) {
#pragma nounroll
    for (Index outer = 0; outer < padded; outer += kWidth) {
      const LaneRows rows(factor.at(lesser(outer, outers - 1), 0), factor.outer_stride(),
                          outers - outer);
      pack_lanes<Format, Destination::kPitch>(rows, depth, to.at(outer, 0));
    }
  } else if constexpr (Contiguous == Order::along_depth && !kIntoPanels) {
#pragma nounroll
    for (Index outer = 0; outer < padded; ++outer) {
      const WeightPointer<Format> row = factor.at(lesser(outer, outers - 1), 0);
#pragma nounroll
      for (Index at = 0; at < depth; at += kRun)
        store(to.at(outer, at), load_as<Sum, kRun>(row + at));
    }
  } else if constexpr (Contiguous == Order::along_outer && kIntoPanels) {
#pragma nounroll
    for (Index at = 0; at < depth; ++at) {
#pragma nounroll
      for (Index outer = 0; outer < padded; outer += kWidth) {
        store(to.at(outer, at),
              load_as<Sum, kWidth>(factor.at(lesser(outer, outers - kWidth), at)));
      }
    }
  } else {
#pragma nounroll
    for (Index outer = 0; outer < padded; ++outer) {
#pragma clang loop vectorize(disable) unroll(disable)
      for (Index at = 0; at < depth; ++at)
        *to.at(outer, at) = *factor.at(lesser(outer, outers - 1), at);
    }
  }
}
