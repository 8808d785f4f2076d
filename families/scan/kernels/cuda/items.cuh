// How one thread reads N consecutive elements of a row. Bit i of a mask stands for item i.
#pragma once

#include "families/common/kernels/cuda_pack.cuh"
#include "families/scan/kernels/cuda/lead.cuh"

// How much of a row remains from position `first`, up to `most`.
ACCY_FN int remaining(Index length, Index first, int most) {
  return int(lesser<Index>(greater<Index>(length - first, 0), most));
}

// Which of N flags are not zero, by accesses of up to 16 bytes.
template <int N>
ACCY_FN u64 load_flags(const u8* flags) {
  using Word = Unsigned<lesser(N, 4)>;
  const auto words =
      Packed<Word, ceil_div(N, 4)>::load(reinterpret_cast<const Word*>(flags)).unpack();
  u64 mask = 0;
#pragma unroll
  for (int i = 0; i < ceil_div(N, 4); ++i) {
    // Sets the top bit of each byte that has any, then gathers the four by a product.
    const u32 tops = (((words[i] & 0x7f7f7f7f) + 0x7f7f7f7f) | words[i]) & 0x80808080;
    mask |= u64(tops * 0x00204081 >> 28) << 4 * i;
  }
  return mask;
}
