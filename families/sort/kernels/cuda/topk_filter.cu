// A block reads a span of a row, `args.span` keys, once. Tile after tile, it keeps the keys that
// pass a falling limit in a buffer of kCapacity, at least 2k. It ends by sorting those and writing
// the first k.
//
// Limit:  it falls when the buffer is full, to the k-th there. Before that, a tile in which many
//         keys would pass is bounded by the least keys of its threads, so that rising input is
//         no worse than random.
// Spans:  their results lie end to end, so equal keys stay in the order of their indices, and this
//         kernel can take them as a row. Then `args.has_indices` says that `values` has those.
#include "families/sort/kernels/cuda/item.cuh"
#include "families/sort/kernels/topk.hpp"

using given::kCapacity;                            // of the buffer
using given::kSharedBytes, given::kBlocksPerUnit;  // of a block, and its launch bound
using given::kThreads, given::kItems;              // of a block, and the keys of a thread

using Item = ItemWith<32>;
using Code = If<kKeyBits == 64, u64, u32>;
constexpr int kWarps = kThreads / kWarp;

struct Shared {
  Item buffer[kCapacity];
  Code least_of_thread[kThreads];
  Code bound_of_warp[kWarps];
  u32 count;  // of the slots claimed, which may pass kCapacity
};
static_assert(sizeof(Shared) <= kSharedBytes);

// A bitonic network whose comparators all point one way, so absent items need no padding.
ACCY_FN void sort_buffer(u32 count) {
  Item* const items = dynamic_shared<Shared>()->buffer;
#pragma unroll 1
  for (u32 size = 2; size / 2 < count; size *= 2) {
#pragma unroll 1
    for (u32 distance = size / 2; distance > 0; distance /= 2) {
      const u32 partner = distance == size / 2 ? size - 1 : distance;
#pragma unroll 1
      for (u32 low = 2 * threadIdx.x - (threadIdx.x & distance - 1), pair = threadIdx.x;
           low < count; pair += kThreads, low = 2 * pair - (pair & distance - 1)) {
        if ((low ^ partner) >= count) continue;
        const Item a = items[low];
        const Item b = items[low ^ partner];
        if (b < a) {
          items[low] = b;
          items[low ^ partner] = a;
        }
      }
      // Up to a distance of kWarp, a warp has its items to itself.
      const bool next_is_far = distance == 1 && (size > kWarp || size >= count);
      distance > kWarp || next_is_far ? __syncthreads() : __syncwarp();
    }
  }
}

// A code that k threads' least codes do not exceed. Each warp vouches for an equal share of the k.
// It takes threads from all over the block, so that the shares are alike in an ordered row too.
ACCY_FN Code bound_of_tile(Shared& shared, Code least, int k) {
  asm volatile("" : "+r"(k));  // or the share would be kept in a register through all tiles
  const int lane = threadIdx.x % kWarp;
  const int warp = threadIdx.x / kWarp;
  shared.least_of_thread[threadIdx.x] = least;
  __syncthreads();
  Code code = shared.least_of_thread[lane * kWarps + (warp + lane * kWarps / kWarp) % kWarps];
#pragma unroll
  for (int size = 2; size <= kWarp; size *= 2) {
#pragma unroll
    for (int distance = size / 2; distance > 0; distance /= 2) {
      const int partner = distance == size / 2 ? size - 1 : distance;
      code = keep_one(code, __shfl_xor_sync(kAllLanes, code, partner), lane & distance);
    }
  }
  if (lane == (k - 1) / kWarps) shared.bound_of_warp[warp] = code;
  __syncthreads();
  Code bound = 0;
#pragma unroll
  for (const Code each : shared.bound_of_warp) bound = greater(bound, each);
  return bound;
}

ACCY_KERNEL(kThreads, kBlocksPerUnit) {
  Shared& shared = *dynamic_shared<Shared>();
  const Order order = order_of(args);
  const Row row = row_at(args, blockIdx.x / u32(args.spans));
  const u32 span = blockIdx.x % u32(args.spans);
  const Index begin = span * args.span;
  const int length = int(lesser(args.span, args.length - begin));
  const int k = lesser(int(args.k), length);
  if (threadIdx.x == 0) shared.count = 0;

  Code limit = Order::kOnes;  // the greatest code that passes
#pragma unroll 1
  for (int tile = 0; tile < length; tile += kThreads * kItems) {
    const int first = tile + threadIdx.x;
    const Bits* const keys = row.keys + begin + first;
    Code codes[kItems];
    Code least = Order::kOnes;
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      codes[i] = order.code(i * kThreads < length - first ? keys[i * kThreads] : order.last_key());
      least = lesser(least, codes[i]);
    }
    const int passing_threads = __syncthreads_count(least <= limit);
    if (passing_threads == 0) continue;

    bool has_k = false;  // whether k keys are known to pass the limit
    if (passing_threads > 2 * k) {
      const Code bound = bound_of_tile(shared, least, k);
      has_k = bound <= limit;
      limit = lesser(limit, bound);
    }
    u32 waiting = 0;
    if (least <= limit) {
#pragma unroll
      for (int i = 0; i < kItems; ++i) waiting |= u32(codes[i] <= limit) << i;
      waiting &= (1u << lesser(ceil_div(greater(length - first, 0), kThreads), kItems)) - 1;
    }

    while (true) {
      if (waiting != 0) {
        u32 slot = atomicAdd(&shared.count, __popc(waiting));
#pragma unroll
        for (int i = 0; i < kItems; ++i) {
          if ((waiting >> i & 1) == 0 || slot >= kCapacity) continue;
          shared.buffer[slot++] = Item::of(Bits(codes[i]), first + i * kThreads);
          waiting ^= 1u << i;
        }
      }
      if (!__syncthreads_or(waiting != 0)) break;
      if (threadIdx.x == 0) shared.count = k;
      sort_buffer(kCapacity);
      const Item last = shared.buffer[k - 1];
#pragma unroll
      for (int i = 0; i < kItems; ++i) {
        if (last < Item::of(Bits(codes[i]), first + i * kThreads)) waiting &= ~(1u << i);
      }
      has_k |= last.code() <= limit;
      limit = lesser<Code>(limit, last.code());
    }
    // Later keys lose ties.
    if (has_k && limit-- == 0) break;
  }

  sort_buffer(shared.count);
#pragma unroll 1
  for (int rank = threadIdx.x; rank < k; rank += kThreads) {
    const Index position = begin + shared.buffer[rank].position();
    write_result(args, row, span * args.k + rank, position,
                 args.has_indices ? row.values[position] : Value(position));
  }
}
