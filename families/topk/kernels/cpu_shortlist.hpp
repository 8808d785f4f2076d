// Codes that are still in the running, with where they came from, in the order of those places.
// The host defines Code: unsigned, as wide as Bits and at least 32 bits.
#pragma once

#include "families/topk/kernels/result.hpp"

constexpr int kCodeLanes = kLanes<Code>;
using Codes = Vec<Code, kCodeLanes>;

// Its buffers have room for kStep codes more.
struct Shortlist {
  static constexpr int kStep = 2 * kCodeLanes;
  using Step = Vec<Code, kStep>;

  Code* codes;
  Value* places;
  Index count = 0;

  ACCY_FN void add(Code code, Index place) {
    codes[count] = code;
    places[count++] = Value(place);
  }

  // Leaves the first k in the stable order, and at most `most` in all. Returns a code that none
  // exceeds. The limit is found by bisection, so no input takes more passes than a code has bits.
  [[gnu::noinline]] Code trim(Index k, Index most) {
    Code low;
    Code high;
    find_range(low, high);
    Index below_low = 0;
    Index up_to_high = count;
    if (count <= most) return high;
    // No probe is this high.
    store(codes + count, Step(~Code(0)));
    while (low < high && up_to_high > most) {
      const Code probe = low + (high - low) / 2;
      const Index up_to_probe = count_up_to(probe);
      const bool enough = up_to_probe >= k;
      high = __builtin_unpredictable(enough) ? probe : high;
      up_to_high = __builtin_unpredictable(enough) ? up_to_probe : up_to_high;
      low = __builtin_unpredictable(enough) ? low : probe + 1;
      below_low = __builtin_unpredictable(enough) ? below_low : up_to_probe;
    }
    keep(high, up_to_high > most ? k - below_low : count);
    return high;
  }

  // Calls visit(rank, place) for each entry, with its rank in the stable order.
  template <class Visit>
  ACCY_FN void rank(Visit visit) const {
    Codes numbers;
#pragma unroll
    for (int lane = 0; lane < kCodeLanes; ++lane) numbers[lane] = lane;
    for (Index first = 0; first < count; first += kCodeLanes) {
      const Codes mine = load<kCodeLanes>(codes + first);
      const Index end = lesser(first + kCodeLanes, count);
      Codes ranks = Code(first);
      Index other = 0;
#pragma clang loop unroll(disable)
      for (; other < first; ++other) ranks += Codes(codes[other] > mine);
#pragma clang loop unroll(disable)
      for (; other < end; ++other) {
        ranks -= Codes(codes[other] < mine | codes[other] == mine & Code(other - first) < numbers);
      }
#pragma clang loop unroll(disable)
      for (; other < count; ++other) ranks -= Codes(codes[other] < mine);
      Code each[kCodeLanes];
      store(each, ranks);
#pragma clang loop unroll(disable) vectorize(disable)
      for (Index i = first; i < end; ++i) visit(Index(each[i - first]), places[i]);
    }
  }

 private:
  ACCY_FN void find_range(Code& low, Code& high) {
    Step least = codes[0];
    Step greatest = least;
    store(codes + count, least);
#pragma clang loop unroll(disable)
    for (Index i = 0; i < count; i += kStep) {
      least = __builtin_elementwise_min(least, load<kStep>(codes + i));
      greatest = __builtin_elementwise_max(greatest, load<kStep>(codes + i));
    }
    low = __builtin_reduce_min(least);
    high = __builtin_reduce_max(greatest);
  }

  ACCY_FN Index count_up_to(Code limit) const {
    Step counts = 0;
#pragma clang loop unroll(disable)
    for (Index i = 0; i < count; i += kStep) counts -= Step(load<kStep>(codes + i) <= limit);
    return Index(__builtin_reduce_add(counts));
  }

  // The codes below `limit`, and the first `ties` that equal it.
  ACCY_FN void keep(Code limit, Index ties) {
    Shortlist kept{codes, places};
    const Index all = count;
#pragma clang loop unroll(disable) vectorize(disable)
    for (Index i = 0; i < all; ++i) {
      const Code code = kept.codes[i];
      kept.codes[kept.count] = code;
      kept.places[kept.count] = kept.places[i];
      kept.count += (code < limit) | (code == limit & ties > 0);
      ties -= code == limit;
    }
    count = kept.count;
  }
};
