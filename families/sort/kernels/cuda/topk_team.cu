// Short rows, each in the registers of a team of kLanes neighbouring lanes. A lane sorts its own
// keys. Then, k times, the team finds the least of its lanes' first, and that lane drops it.
// Teams past the last row run along on it, because their warp's shuffles need them.
#include "families/sort/kernels/cuda/item.cuh"
#include "families/sort/kernels/topk.hpp"

using given::kBlocksPerUnit;           // the launch bound: blocks on a multiprocessor
using given::kLanes;                   // of a team
using given::kThreads, given::kItems;  // of a block, and the keys of a thread

using Item = ItemWith<16>;

ACCY_KERNEL(kThreads, kBlocksPerUnit) {
  const Order order = order_of(args);
  const int lane = threadIdx.x % kLanes;
  const Index number = Index(blockIdx.x) * (kThreads / kLanes) + threadIdx.x / kLanes;
  const Row row = row_at(args, lesser(number, args.rows.count() - 1));

  Item items[kItems];
#pragma unroll
  for (int i = 0; i < kItems; ++i) {
    const int position = lane + i * kLanes;
    const Bits key = position < int(args.length) ? row.keys[position] : order.last_key();
    items[i] = Item::of(order.code(key), position);
  }
  sort_items<kItems>(items);

  // Each lane remembers one result, so that the team writes them together.
  const int k = int(args.k);
#pragma unroll 1
  for (int first = 0; first < k; first += kLanes) {
    u32 mine = 0;
#pragma unroll 1
    for (int turn = 0; turn < lesser(kLanes, k - first); ++turn) {
      Item least = items[0];
#pragma unroll
      for (int mask = 1; mask < kLanes; mask *= 2)
        least = keep_one(least, least.of_lane_xor(mask), false);
      if (turn == lane) mine = least.position();
      const bool drops = least.position() == items[0].position();
#pragma unroll
      for (int i = 0; i < kItems; ++i) {
        if (drops) items[i] = i + 1 < kItems ? items[i + 1] : Item::of(Order::kOnes, 0xffff);
      }
    }
    if (first + lane < k && number < args.rows.count()) {
      write_result(args, row, first + lane, mine, mine);
    }
  }
}
