// Radix select: the code of a row's k-th key is settled a byte at a time, from the top.
//
// For each byte a row has a table. Entry b counts the row's codes that lie below the settled bytes
// followed by b and zeros. So the byte is the last whose entry is below k. A block takes one of a
// row's `args.spans` spans, of `args.span` keys, and has a thread for each entry.
#pragma once

#include "families/sort/kernels/cuda/rank.cuh"
#include "families/sort/kernels/topk.hpp"

static_assert(kThreads == kBuckets);

struct Span {
  ACCY_FN explicit Span(const Args& args)
      : row(row_at(args, blockIdx.x / u32(args.spans))),
        number(blockIdx.x % u32(args.spans)),
        begin(number * args.span),
        length(int(lesser(args.span, args.length - begin))),
        row_tables(args.row_tables + Index(blockIdx.x / u32(args.spans)) * sizeof(Bits) * kBuckets),
        table(args.span_tables + Index(blockIdx.x) * (kBuckets + 1)) {}

  Row row;
  u32 number;
  Index begin;
  int length;
  u64* row_tables;
  u32* table;  // the span's share of the last of them, and an entry for b = kBuckets

  // The first `bytes` of the k-th code, then zeros. All threads call it.
  ACCY_FN Bits settled_code(int bytes, u64 k) const {
    Bits code = 0;
#pragma unroll 1
    for (int i = 0; i < bytes; ++i) {
      const Bits byte = __syncthreads_count(row_tables[i * kBuckets + threadIdx.x] < k) - 1;
      code |= byte << (kKeyBits - 8 - 8 * i);
    }
    return code;
  }
};

template <class T>
ACCY_FN T sum_of_warp(T value) {
#pragma unroll
  for (int mask = 1; mask < kWarp; mask *= 2) value += __shfl_xor_sync(kAllLanes, value, mask);
  return value;
}
