// Sorting networks on vectors of words.
#pragma once

#include "families/sort/kernels/cpu/words.hpp"
#include "families/sort/kernels/network.hpp"

// Lane i of the result is lane Source(i) of a followed by b.
template <auto Source>
ACCY_FN Words shuffled(Words a, Words b) {
  return [&]<int... Lanes>(Sequence<int, Lanes...>) __attribute__((always_inline)) {
    return __builtin_shufflevector(a, b, Source(Lanes)...);
  }(__make_integer_seq<Sequence, int, kWordLanes>());
}

// Lane i takes lane i ^ Mask.
template <int Mask>
ACCY_FN Words xor_lanes(Words v) {
  return shuffled<[](int i) { return i ^ Mask; }>(v, v);
}

// Lanes whose number has Bit come from `set`, the others from `clear`.
template <int Bit>
ACCY_FN Words blended(Words clear, Words set) {
  return shuffled<[](int i) { return i & Bit ? kWordLanes + i : i; }>(clear, set);
}

// Lane by lane.
template <class Item>
ACCY_FN void order_pair(Item& low, Item& high) {
  using Compared = Vec<If<kWordsAreDoubles, f64, Word>, kWordLanes>;
  const auto a = Compared(low);
  const auto b = Compared(high);
  low = Words(a < b ? a : b);
  if constexpr (kWordsAreDoubles) {
    high = Words(a > b ? a : b);
  } else {
    high = Words(a < b ? b : a);
  }
}

// Orders each lane with lane i ^ Mask, whose highest bit is Bit.
template <int Bit, int Mask = Bit>
ACCY_FN void order_lanes(Words& v) {
  Words other = xor_lanes<Mask>(v);
  order_pair(v, other);
  v = blended<Bit>(v, other);
}

// The bitonic stages between lanes Distance apart, then half as far, and so on.
template <int Distance>
ACCY_FN void merge_bitonic_lanes(Words& v) {
  if constexpr (Distance > 0) {
    order_lanes<Distance>(v);
    merge_bitonic_lanes<Distance / 2>(v);
  }
}

template <int Group = kWordLanes>
ACCY_FN void sort_lanes(Words& v) {
  if constexpr (Group > 1) {
    sort_lanes<Group / 2>(v);
    order_lanes<Group / 2, Group - 1>(v);
    merge_bitonic_lanes<Group / 4>(v);
  }
}

// Sorts each Group of columns as one sequence, read down the columns. Most stages then compare
// whole vectors, and need no shuffle.
template <int Count, int Group = kWordLanes>
ACCY_FN void sort_column_major(Words* v) {
  if constexpr (Group == 1) {
    sort_items<Count>(v);
  } else {
    sort_column_major<Count, Group / 2>(v);
#pragma unroll
    for (int i = 0; i < Count / 2; ++i) {
      Words low = v[i];
      Words high = xor_lanes<Group - 1>(v[Count - 1 - i]);
      order_pair(low, high);
      v[i] = blended<Group / 2>(low, high);
      v[Count - 1 - i] = xor_lanes<Group - 1>(blended<Group / 2>(high, low));
      merge_bitonic_lanes<Group / 4>(v[i]);
      merge_bitonic_lanes<Group / 4>(v[Count - 1 - i]);
    }
    sort_bitonic<Count>(v);
  }
}

// Transposes a square of vectors, by swapping ever smaller off-diagonal blocks.
template <int Block = kWordLanes / 2>
ACCY_FN void transpose_square(Words* v) {
  if constexpr (Block > 0) {
#pragma unroll
    for (int i = 0; i < kWordLanes; ++i) {
      if (i & Block) continue;
      const Words a = v[i];
      const Words b = v[i + Block];
      v[i] = blended<Block>(a, xor_lanes<Block>(b));
      v[i + Block] = blended<Block>(xor_lanes<Block>(a), b);
    }
    transpose_square<Block / 2>(v);
  }
}

// Lays out words that were read down the columns so that they are read along the vectors.
template <int Count>
ACCY_FN void to_row_major(Words* v, Words* out) {
  if constexpr (Count >= kWordLanes) {
    constexpr int kSquares = Count / kWordLanes;
#pragma unroll
    for (int square = 0; square < kSquares; ++square) transpose_square(v + square * kWordLanes);
#pragma unroll
    for (int i = 0; i < Count; ++i) out[i] = v[i % kSquares * kWordLanes + i / kSquares];
  } else {
    // Each perfect shuffle moves one bit of a word's vector number into its lane number.
#pragma unroll
    for (int round = 1; round < Count; round *= 2) {
#pragma unroll
      for (int i = 0; i < Count / 2; ++i) {
        constexpr auto kLow = [](int lane) { return lane / 2 + lane % 2 * kWordLanes; };
        constexpr auto kHigh = [](int lane) {
          return (lane + kWordLanes) / 2 + lane % 2 * kWordLanes;
        };
        out[2 * i] = shuffled<kLow>(v[i], v[i + Count / 2]);
        out[2 * i + 1] = shuffled<kHigh>(v[i], v[i + Count / 2]);
      }
#pragma unroll
      for (int i = 0; i < Count; ++i) v[i] = out[i];
    }
  }
}

// Sorts `count` words, which fill from half to all of Count vectors. `to` may be `from`.
// Vectors that would pass the end are moved back to overlap their neighbour, so nothing outside the
// range is touched, and nothing branches.
template <int Count>
[[gnu::noinline]] void sort_by_network(const Word* from, Word* to, Index count) {
  const Index last = count - kWordLanes;
  Words v[Count];
#pragma unroll
  for (int i = 0; i < Count; ++i) {
    const Index start = i * kWordLanes;
    if (i < Count / 2) {
      v[i] = load<kWordLanes>(from + start);
    } else {
      // A vector that is not moved back loses no lane, and one moved far enough loses all.
      const auto repeated = lane_numbers<Word, kWordLanes>() + Word(last) < Word(start);
      v[i] = repeated ? Words(kPadding) : load<kWordLanes>(from + lesser(start, last));
    }
  }
  sort_column_major<Count>(v);
  Words sorted[Count];
  to_row_major<Count>(v, sorted);
#pragma unroll
  for (int i = 0; i < Count; ++i) {
    const Index start = i < Count / 2 ? i * kWordLanes : lesser<Index>(i * kWordLanes, last);
    store(to + start, load<kWordLanes>(reinterpret_cast<const Word*>(sorted) + start));
  }
}

constexpr Index kLeafWords = 16 * kWordLanes;

// Sorts up to kLeafWords. `to` may be `from`.
inline void sort_leaf(const Word* from, Word* to, Index count) {
  if (count > 8 * kWordLanes) return sort_by_network<16>(from, to, count);
  if (count > 4 * kWordLanes) return sort_by_network<8>(from, to, count);
  if (count > 2 * kWordLanes) return sort_by_network<4>(from, to, count);
  if (count >= kWordLanes) return sort_by_network<2>(from, to, count);
#pragma clang loop unroll(disable)
  for (Index next = 0; next < count; ++next) {
    const Word word = from[next];
    Index i = next;
    for (; i > 0 && word < to[i - 1]; --i) to[i] = to[i - 1];
    to[i] = word;
  }
}
