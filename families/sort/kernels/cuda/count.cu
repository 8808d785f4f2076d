// Keys of one byte with nothing to carry need no pass: after histogram.cu, a block writes
// `args.stretch` positions of a row from the counts alone. It reads no key, so it may be in place.
#include "families/sort/kernels/cuda/rank.cuh"

using given::Count;  // u32, or u64 for longer rows

static_assert(kThreads == kBuckets && sizeof(Bits) == 1);

ACCY_KERNEL(kThreads) {
  __shared__ Count warp_totals[kWarps];
  __shared__ Count ends[kBuckets];
  const Order order = order_of(args);
  const u32 row = blockIdx.x / u32(args.blocks_per_row);
  const Count count = args.histograms[Index(row) * kBuckets + threadIdx.x];
  ends[threadIdx.x] = scan_buckets(count, warp_totals) + count;
  __syncthreads();

  Bits* const keys = row_at(args, args.first_row + row).keys_out;
  const Index begin = blockIdx.x % u32(args.blocks_per_row) * args.stretch;
  const Index end = lesser(begin + args.stretch, args.length);
  const auto code_at = [&](Index position) {
    u32 code = 0;
#pragma unroll
    for (u32 step = kBuckets / 2; step > 0; step /= 2) {
      if (ends[code + step - 1] <= position) code += step;
    }
    return code;
  };

  // Each thread takes 16 aligned bytes at a time, which are mostly all alike.
  const Index aligned = begin - Index(reinterpret_cast<u64>(keys + begin) % 16);
#pragma unroll 1
  for (Index first = aligned + 16 * threadIdx.x; first < end; first += 16 * kThreads) {
    u32 code = code_at(greater(first, begin));
    if (first >= begin && first + 16 <= lesser<Index>(end, ends[code])) {
      const u32 word = order.key(Bits(code)) * 0x01010101u;
      *reinterpret_cast<uint4*>(keys + first) = {word, word, word, word};
      continue;
    }
#pragma unroll 1
    for (Index position = greater(first, begin); position < lesser(first + 16, end); ++position) {
      if (ends[code] <= position) code = code_at(position);
      keys[position] = order.key(Bits(code));
    }
  }
}
