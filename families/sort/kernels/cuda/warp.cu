// Sorts short rows in registers with a bitonic network. A row is padded to kItems slots in each of
// a power-of-two group of lanes, so a warp sorts one row or several. A lane's slots are neighbours:
// most stages stay within the lane, and the rest are shuffles.
//
// A warp's rows pass through shared memory both ways, so that global accesses are coalesced and all
// are read before any is written. They are padded there already, which gives a lane's slots
// constant offsets. Warps share nothing. A stable sort compares positions after codes.
#include "families/sort/kernels/cuda/item.cuh"

using given::kDense;  // whether the rows lie end to end in global memory
using given::kSharedBytes, given::kBlocksPerUnit;  // of a block, and its launch bound
using given::kThreads, given::kItems;              // of a block, and the keys of a thread

constexpr int kWarps = kThreads / kWarp;
constexpr int kSlots = kWarp * kItems;

// A gap after every 32 keys lets lanes read either neighbours or keys kItems apart at once.
constexpr int kSpacedSlots = kSlots + kItems;
ACCY_FN u32 spaced(u32 slot) { return slot + slot / kWarp; }

struct WarpShared {
  Value values[kValues ? kSpacedSlots : 1];
  Bits keys[kSpacedSlots];
  u16 origins[kStable ? kSpacedSlots : 1];
};
static_assert(sizeof(WarpShared) * kWarps <= kSharedBytes);

using Item = ItemWith<kStable ? 16 : 0>;

// Merges the sorted halves of each group of lanes.
ACCY_FN void merge_across_lanes(Item (&items)[kItems], int group, int lane) {
#pragma unroll
  for (int i = 0; i < kItems / 2; ++i) {
    const Item mirror_of_front = items[kItems - 1 - i].of_lane_xor(group - 1);
    const Item mirror_of_back = items[i].of_lane_xor(group - 1);
    items[i] = keep_one(items[i], mirror_of_front, lane & group / 2);
    items[kItems - 1 - i] = keep_one(items[kItems - 1 - i], mirror_of_back, lane & group / 2);
  }
#pragma unroll 1
  for (int distance = group / 4; distance > 0; distance /= 2) {
#pragma unroll
    for (Item& item : items) item = keep_one(item, item.of_lane_xor(distance), lane & distance);
  }
  sort_bitonic<kItems>(items);
}

// The rows of one warp, whose elements are numbered end to end.
struct WarpRows {
  const Args& args;
  Index first;

  // `length_inverse` is 2^20 / length, rounded up. Exact, since the length and the element's number
  // are at most 2^10.
  ACCY_FN u32 row_of(u32 element) const { return element * u32(args.length_inverse) >> 20; }

  // In shared memory.
  ACCY_FN u32 place(u32 element) const {
    return spaced(element + row_of(element) * ((1u << args.row_bits) - u32(args.length)));
  }

  // The addresses of element base + step. A constant step costs nothing with kDense.
  ACCY_FN Row at(int base, int step) const {
    const int row = kDense ? 0 : row_of(base + step);
    const Index position = Index(base - row * int(args.length)) + step;
    const Row start = row_at(args, first + row);
    return {start.keys + position, start.values + position, start.keys_out + position,
            start.values_out + position};
  }
};

ACCY_KERNEL(kThreads, kBlocksPerUnit) {
  WarpShared& shared = dynamic_shared<WarpShared>()[threadIdx.x / kWarp];
  const Order order = order_of(args);
  const int lane = threadIdx.x % kWarp;
  const int length = int(args.length);
  const int row_bits = int(args.row_bits);  // a row has 2^row_bits slots
  const int rows_per_warp = kSlots >> row_bits;
  const WarpRows rows{args, (Index(blockIdx.x) * kWarps + threadIdx.x / kWarp) * rows_per_warp};
  if (rows.first >= args.rows.count()) return;
  const int elements = int(lesser<Index>(rows_per_warp, args.rows.count() - rows.first)) * length;

  // Loads go out in batches, ahead of their use.
  constexpr int kBatch = lesser(kItems, 8);
#pragma unroll 1
  for (int next = lane; next < elements; next += kBatch * kWarp) {
    Bits keys[kBatch] = {};
    Value values[kBatch] = {};
#pragma unroll
    for (int i = 0; i < kBatch; ++i) {
      if (i * kWarp >= elements - next) continue;
      const Row from = rows.at(next, i * kWarp);
      keys[i] = *from.keys;
      if (kValues) values[i] = *from.values;
    }
#pragma unroll
    for (int i = 0; i < kBatch; ++i) {
      if (i * kWarp >= elements - next) continue;
      const u32 place = rows.place(next + i * kWarp);
      shared.keys[place] = keys[i];
      if (kValues) shared.values[place] = values[i];
    }
  }
  __syncwarp();

  const u32 own = spaced(lane * kItems);
  const int row_start = (lane * kItems >> row_bits) * length;
  const int position = lane * kItems & (1 << row_bits) - 1;
  const int held = row_start < elements ? length - position : 0;  // slots with keys, if not more
  Item items[kItems];
#pragma unroll
  for (int i = 0; i < kItems; ++i) {
    const Bits code = order.code(shared.keys[own + i]);
    items[i] = Item::of(i < held ? code : Order::kOnes, (kIndices ? position : own) + i);
  }
  sort_items<kItems>(items);
#pragma unroll 1
  for (int group = 2; group * kItems <= 1 << row_bits; group *= 2) {
    merge_across_lanes(items, group, lane);
  }
#pragma unroll
  for (int i = 0; i < kItems; ++i) {
    if (kStable) shared.origins[own + i] = items[i].position();
    if (!kStable) shared.keys[own + i] = order.key(items[i].code());
  }
  __syncwarp();

#pragma unroll 1
  for (int next = lane; next < elements; next += kBatch * kWarp) {
#pragma unroll
    for (int i = 0; i < kBatch; ++i) {
      if (i * kWarp >= elements - next) continue;
      const Row to = rows.at(next, i * kWarp);
      const u32 place = rows.place(next + i * kWarp);
      const u32 origin = kStable ? shared.origins[place] : place;
      if (!kIndices) *to.keys_out = shared.keys[origin];
      if (kStable) *to.values_out = kValues ? shared.values[origin] : origin;
    }
  }
}
