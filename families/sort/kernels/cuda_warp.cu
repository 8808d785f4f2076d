// Sorts short rows in registers with a bitonic network. A row is padded to kItems slots in each of
// a power-of-two group of lanes, so a warp sorts one row or several. A lane's slots are neighbours:
// most stages stay within the lane, and the rest are shuffles.
//
// Rows pass through shared memory both ways, so that global accesses are coalesced, and all are
// read before any is written. Warps share nothing. A stable sort compares positions after codes.
#include "families/sort/kernels/network.hpp"
#include "families/sort/kernels/order.hpp"

constexpr int kWarps = kThreads / kWarp;
constexpr int kSlots = kWarp * kItems;

// A gap after every 32 slots lets lanes read either neighbours or slots kItems apart at once.
constexpr int kSpacedSlots = kSlots + kItems;
ACCY_FN int spaced(u32 slot) { return slot + slot / kWarp; }

struct WarpShared {
  Value values[kValues ? kSpacedSlots : 1];
  Bits keys[kSpacedSlots];
  u16 origins[kStable ? kSpacedSlots : 1];
};
static_assert(sizeof(WarpShared) * kWarps <= kSharedBytes);

// What the network compares: a code and, in a stable sort, the slot it came from.
struct PackedItem {
  static constexpr int kSlotBits = !kStable ? 0 : kKeyBits <= 16 ? 16 : 32;
  using Word = If<kKeyBits + kSlotBits <= 32, u32, u64>;
  Word word;

  ACCY_FN static PackedItem of(Bits code, u32 slot) {
    return {Word(code) << kSlotBits | (kStable ? slot : 0)};
  }
  ACCY_FN Bits code() const { return Bits(word >> kSlotBits); }
  ACCY_FN u16 slot() const { return u16(word); }
  ACCY_FN bool operator<(PackedItem other) const { return word < other.word; }
  ACCY_FN PackedItem of_lane_xor(int mask) const {
    return {__shfl_xor_sync(kAllLanes, word, mask)};
  }
};

struct WideItem {
  u64 wide_code;
  u32 origin;

  ACCY_FN static WideItem of(Bits code, u32 slot) { return {code, slot}; }
  ACCY_FN Bits code() const { return Bits(wide_code); }
  ACCY_FN u16 slot() const { return u16(origin); }
  ACCY_FN bool operator<(WideItem other) const {
    return (wide_code < other.wide_code) | (wide_code == other.wide_code & origin < other.origin);
  }
  ACCY_FN WideItem of_lane_xor(int mask) const {
    return {__shfl_xor_sync(kAllLanes, wide_code, mask), __shfl_xor_sync(kAllLanes, origin, mask)};
  }
};

using Item = If<kStable && kKeyBits == 64, WideItem, PackedItem>;

template <class Item>
ACCY_FN void order_pair(Item& low, Item& high) {
  const Item a = low;
  const Item b = high;
  low = b < a ? b : a;
  high = b < a ? a : b;
}

// One lane's half of a comparator between two.
ACCY_FN Item kept(Item mine, Item theirs, bool keep_greater) {
  return (theirs < mine) != keep_greater ? theirs : mine;
}

// Merges the sorted halves of each group of lanes.
ACCY_FN void merge_across_lanes(Item (&items)[kItems], int group, int lane) {
#pragma unroll
  for (int i = 0; i < kItems / 2; ++i) {
    const Item mirror_of_front = items[kItems - 1 - i].of_lane_xor(group - 1);
    const Item mirror_of_back = items[i].of_lane_xor(group - 1);
    items[i] = kept(items[i], mirror_of_front, lane & group / 2);
    items[kItems - 1 - i] = kept(items[kItems - 1 - i], mirror_of_back, lane & group / 2);
  }
#pragma unroll 1
  for (int distance = group / 4; distance > 0; distance /= 2) {
#pragma unroll
    for (Item& item : items) item = kept(item, item.of_lane_xor(distance), lane & distance);
  }
  sort_bitonic<kItems>(items);
}

ACCY_KERNEL(kThreads) {
  WarpShared& shared = dynamic_shared<WarpShared>()[threadIdx.x / kWarp];
  const Order order = order_of(args);
  const int lane = threadIdx.x % kWarp;
  const int length = int(args.length);
  const int row_bits = int(args.row_bits);  // a row has 2^row_bits slots
  const int position_mask = (1 << row_bits) - 1;
  const int rows_per_warp = kSlots >> row_bits;
  const Index first_row = (Index(blockIdx.x) * kWarps + threadIdx.x / kWarp) * rows_per_warp;
  if (first_row >= args.rows.count()) return;
  const int end = int(lesser<Index>(rows_per_warp, args.rows.count() - first_row)) << row_bits;
  const auto present = [&](int slot) { return slot < end && (slot & position_mask) < length; };

  // Loads go out in batches, ahead of their use. Empty slots repeat a load rather than branch.
  constexpr int kBatch = lesser(kItems, 8);
#pragma unroll 1
  for (int next = lane; next < kSlots; next += kBatch * kWarp) {
    Bits keys[kBatch];
    Value values[kBatch];
#pragma unroll
    for (int i = 0; i < kBatch; ++i) {
      const int slot = lesser(next + i * kWarp, end - 1);
      const int position = lesser(slot & position_mask, length - 1);
      const Row row = row_at(args, first_row + (slot >> row_bits));
      keys[i] = row.keys[position];
      if (kValues) values[i] = row.values[position];
    }
#pragma unroll
    for (int i = 0; i < kBatch; ++i) {
      shared.keys[spaced(next + i * kWarp)] = keys[i];
      if (kValues) shared.values[spaced(next + i * kWarp)] = values[i];
    }
  }
  __syncwarp();

  // kItems divides 32, so no gap falls among a lane's slots.
  const int mine = spaced(lane * kItems);
  const int keys_held = length - (lane * kItems & position_mask);
  Item items[kItems];
#pragma unroll
  for (int i = 0; i < kItems; ++i) {
    const Bits code = order.code(shared.keys[mine + i]);
    items[i] = Item::of(i < keys_held ? code : Bits(Order::kOnes), mine + i);
  }
  sort_items<kItems>(items);
#pragma unroll 1
  for (int group = 2; group * kItems <= 1 << row_bits; group *= 2) {
    merge_across_lanes(items, group, lane);
  }
#pragma unroll
  for (int i = 0; i < kItems; ++i) {
    if constexpr (kStable) {
      shared.origins[mine + i] = items[i].slot();
    } else {
      shared.keys[mine + i] = order.key(items[i].code());
    }
  }
  __syncwarp();

#pragma unroll 4
  for (int slot = lane; slot < kSlots; slot += kWarp) {
    if (!present(slot)) continue;
    const Row row = row_at(args, first_row + (slot >> row_bits));
    const int position = slot & position_mask;
    const u32 source = kStable ? shared.origins[spaced(slot)] : spaced(slot);
    if (!kIndices) row.keys_out[position] = shared.keys[source];
    if (kValues) row.values_out[position] = shared.values[source];
    if (kIndices) row.values_out[position] = (source - source / (kWarp + 1)) & position_mask;
  }
}
