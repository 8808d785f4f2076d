// A list of the codes that may still be among the first k, each with its place: the position of its
// key, or the number of its group. Entries are in the order of their places.
#pragma once

#include "families/sort/kernels/cpu/rows.hpp"
#include "families/sort/kernels/topk.hpp"

using given::Code, given::Place;  // unsigned and at least 32 bits; a Code holds Bits

// Entries are added eight at a time, under a mask.
template <class T>
using Eight = Vec<T, 8>;
constexpr Eight<Place> kFirstEight = {0, 1, 2, 3, 4, 5, 6, 7};

// Row `mask` lists the bits that are set in it.
struct SetBits {
  alignas(64) u8 of[256][8] = {};

  constexpr SetBits() {
    for (int mask = 0; mask < 256; ++mask) {
      for (int rest = mask, i = 0; rest != 0; rest &= rest - 1) of[mask][i++] = __builtin_ctz(rest);
    }
  }
};
constexpr SetBits kSetBits;

template <class T>
ACCY_FN Eight<T> compressed(Eight<T> items, u8 mask) {
  return __builtin_shufflevector(items,
                                 __builtin_convertvector(load<8>(kSetBits.of[mask]), Eight<T>));
}

// Its buffers have room for 64 entries more.
struct Shortlist {
  static constexpr int kCodeLanes = kLanes<Code>;
  static constexpr int kStep = 2 * kCodeLanes;
  using Codes = Vec<Code, kCodeLanes>;
  using Step = Vec<Code, kStep>;

  Code* codes;
  Place* places;
  Index count = 0;

  ACCY_FN void add(Eight<Code> new_codes, Eight<Place> new_places, u8 mask) {
    store(codes + count, compressed(new_codes, mask));
    store(places + count, compressed(new_places, mask));
    count += __builtin_popcount(mask);
  }

  // The codes below `limit`, and the first `ties` that equal it.
  struct Cut {
    Code limit;
    Index ties;
  };

  // One that leaves the first k in the stable order, and at most `most` in all, which are fewer
  // than there are. The search steps from code to code for a small k, and else bisects, so no input
  // takes more than one pass for each bit of a code, and one more.
  [[gnu::noinline]] Cut find_cut(Index k, Index most) const {
    const bool steps = k <= 8;
    store(codes + count, Step(~Code(0)));  // no probe is this high
    Code low = least_from(0);
    Code high = Order::kOnes;
    Index below_low = 0;
    Index up_to_high = count;
    // Floats are mostly within a few powers of two of the best, so that is tried first.
    Code reach = kIsFloating<Key> ? Code(4) << Order::kFractionBits : ~Code(0);
    for (; low < high && up_to_high > most; reach = ~Code(0)) {
      const Code probe = steps ? low : low + lesser<Code>((high - low) / 2, reach);
      const Code next = steps ? least_from(probe + 1) : probe + 1;
      const Index up_to_probe = count_up_to(probe);
      const bool enough = up_to_probe >= k;
      high = __builtin_unpredictable(enough) ? probe : high;
      up_to_high = __builtin_unpredictable(enough) ? up_to_probe : up_to_high;
      low = __builtin_unpredictable(enough) ? low : next;
      below_low = __builtin_unpredictable(enough) ? below_low : up_to_probe;
    }
    return {high, up_to_high > most ? k - below_low : count};
  }

  // Makes that cut, and returns its limit.
  [[gnu::noinline]] Code trim(Index k, Index most) {
    const Cut cut = find_cut(k, most);
    keep(cut.limit, cut.ties);
    return cut.limit;
  }

  // Sets ranked[r] to the place of rank r in the stable order.
  ACCY_FN void rank(Place* ranked) const {
    Codes numbers;
#pragma unroll
    for (int lane = 0; lane < kCodeLanes; ++lane) numbers[lane] = lane;
    for (Index first = 0; first < count; first += kCodeLanes) {
      const Codes mine = load<kCodeLanes>(codes + first);
      const Index end = lesser(first + kCodeLanes, count);
      Codes ranks = Code(first);
      Index other = 0;
#pragma unroll 2
      for (; other < first; ++other) ranks += Codes(codes[other] > mine);
#pragma clang loop unroll(disable)
      for (; other < end; ++other) {
        ranks -= Codes(codes[other] < mine | codes[other] == mine & Code(other - first) < numbers);
      }
#pragma unroll 2
      for (; other < count; ++other) ranks -= Codes(codes[other] < mine);
      Code each[kCodeLanes];
      store(each, ranks);
#pragma clang loop unroll(disable) vectorize(disable)
      for (Index i = first; i < end; ++i) ranked[each[i - first]] = places[i];
    }
  }

 private:
  // The least code from `floor` up. There must be one.
  ACCY_FN Code least_from(Code floor) const {
    Step least = ~Code(0);
#pragma clang loop unroll(disable)
    for (Index i = 0; i < count; i += kStep) {
      least = __builtin_elementwise_min(least, load<kStep>(codes + i) - floor);
    }
    return __builtin_reduce_min(least) + floor;
  }

  ACCY_FN Index count_up_to(Code limit) const {
    Step counts = 0;
#pragma clang loop unroll(disable)
    for (Index i = 0; i < count; i += kStep) counts -= Step(load<kStep>(codes + i) <= limit);
    return Index(__builtin_reduce_add(counts));
  }

  ACCY_FN void keep(Code limit, Index ties) {
    Shortlist kept{codes, places};
    const Index all = count;
#pragma clang loop unroll(disable)
    for (Index i = 0; i < all; i += 8) {
      const Eight<Code> next = load<8>(kept.codes + i);
      const u32 present = (1 << lesser<Index>(all - i, 8)) - 1;
      u32 equal = mask_of(next == limit) & present;
      if (ties < __builtin_popcount(equal)) equal &= (1 << kSetBits.of[equal][ties]) - 1;
      ties -= __builtin_popcount(equal);
      kept.add(next, load<8>(kept.places + i), (mask_of(next < limit) & present) | equal);
    }
    count = kept.count;
  }
};
