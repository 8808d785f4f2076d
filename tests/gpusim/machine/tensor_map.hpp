// What gpusim keeps in the 128 opaque bytes of a CUtensorMap.
#pragma once

#include "tests/gpusim/ptx/syntax.hpp"

namespace gpusim {

struct TensorMap {
  static constexpr u64 kMagic = 0x616d7400000000;  // bit 21 is clear, because CUTLASS clears it
  static constexpr u32 kMaxRank = 5;

  u64 base;
  u64 magic;
  u64 sizes[kMaxRank];
  u64 strides[kMaxRank];  // in bytes; the first is the element's size
  u16 box[kMaxRank];
  u16 rank;
  u16 swizzle_bytes;  // 0, 32, 64 or 128
};
static_assert(sizeof(TensorMap) <= 128);

// Exchanges the 16-byte pieces of each row of `span` bytes, by the address's 128-byte line.
inline u32 swizzle(u32 address, u32 span) {
  return span == 0 ? address : address ^ (address >> 3 & (span - 16));
}

}  // namespace gpusim
