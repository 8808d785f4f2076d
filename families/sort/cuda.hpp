// What CUDA's candidates share. Their models count the instructions that a thread spends on each
// key.
#pragma once

#include "families/common/cuda_effort.hpp"
#include "families/sort/cuda_block.hpp"
#include "families/sort/shape.hpp"

namespace accy::sort {

inline constexpr Index kByteBuckets = 256;
// Room for alignment and a few lone words in a kernel's shared memory.
inline constexpr Index kSharedSlack = 192;

inline int registers_for(Index bytes) { return static_cast<int>(ceil_div(bytes, 4)); }

// TileRanks of kernels/cuda_rank.cuh.
inline Index rank_bytes(int threads) {
  return threads / kWarpThreads * kByteBuckets * 4 + kSharedSlack;
}

inline std::string longer_than(Index most, const Shape& shape) {
  return shape.length > most ? formatted("takes rows of up to {} keys", most) : "";
}

}  // namespace accy::sort
