// What networks compare: a code and, where the order of equal keys shows, its position.
#pragma once

#include "families/sort/kernels/network.hpp"
#include "families/sort/kernels/order.hpp"

template <int PositionBits>
struct PackedItem {
  using Word = If<kKeyBits + PositionBits <= 32, u32, u64>;
  // A wide word's halves are registers, so the position may as well have one.
  static constexpr int kShift = PositionBits == 0 ? 0 : 4 * sizeof(Word);
  Word word;

  ACCY_FN static PackedItem of(Bits code, u32 position) {
    return {Word(code) << kShift | (PositionBits == 0 ? 0 : position)};
  }
  ACCY_FN Bits code() const { return Bits(word >> kShift); }
  ACCY_FN u32 position() const { return u32(word & ((Word(1) << kShift) - 1)); }
  ACCY_FN bool operator<(PackedItem other) const { return word < other.word; }
  ACCY_FN PackedItem of_lane_xor(int mask) const {
    return {__shfl_xor_sync(kAllLanes, word, mask)};
  }
};

struct WideItem {
  u64 wide_code;
  u32 origin;

  ACCY_FN static WideItem of(Bits code, u32 position) { return {code, position}; }
  ACCY_FN Bits code() const { return Bits(wide_code); }
  ACCY_FN u32 position() const { return origin; }
  ACCY_FN bool operator<(WideItem other) const {
    return (wide_code < other.wide_code) | (wide_code == other.wide_code & origin < other.origin);
  }
  ACCY_FN WideItem of_lane_xor(int mask) const {
    return {__shfl_xor_sync(kAllLanes, wide_code, mask), __shfl_xor_sync(kAllLanes, origin, mask)};
  }
};

template <int PositionBits>
using ItemWith = If<kKeyBits + PositionBits <= 64, PackedItem<PositionBits>, WideItem>;

template <class Item>
ACCY_FN void order_pair(Item& low, Item& high) {
  const Item a = low;
  const Item b = high;
  if constexpr (sizeof(Item) == 4) {
    // Opaque, or the compiler would spend its time looking for rules among the nested ones.
    asm("min.u32 %0, %1, %2;" : "=r"(low.word) : "r"(a.word), "r"(b.word));
    asm("max.u32 %0, %1, %2;" : "=r"(high.word) : "r"(a.word), "r"(b.word));
  } else {
    low = b < a ? b : a;
    high = b < a ? a : b;
  }
}

// One lane's half of a compare-exchange between two lanes.
template <class Item>
ACCY_FN Item keep_one(Item mine, Item theirs, bool keep_greater) {
  return (theirs < mine) != keep_greater ? theirs : mine;
}
