// Sorts short rows many at once, one in each vector lane. The rows are packed into words, padded to
// kSlots and transposed, so that every comparator of the network is a min and a max of two vectors.
#include "families/sort/kernels/cpu/network.hpp"

using given::kSlots;  // a power of two that no row is longer than

constexpr int kSquares = ceil_div(kSlots, kWordLanes);
constexpr int kPitch = kSquares * kWordLanes;
using Block = Word[kWordLanes][kPitch];

[[gnu::noinline]] void sort_block(const Block& packed, Block& sorted) {
  Words v[kPitch];
#pragma unroll
  for (int square = 0; square < kPitch; square += kWordLanes) {
#pragma unroll
    for (int i = 0; i < kWordLanes; ++i) v[square + i] = load<kWordLanes>(packed[i] + square);
    transpose_square(v + square);
  }
  sort_items<kSlots>(v);
#pragma unroll
  for (int square = 0; square < kPitch; square += kWordLanes) {
    transpose_square(v + square);
#pragma unroll
    for (int i = 0; i < kWordLanes; ++i) store(sorted[i] + square, v[square + i]);
  }
}

// Calls body(Width<N>, i) on vectors that cover a row, the last overlapping the one before.
template <class Body>
ACCY_FN void cover(Index length, Body body) {
  constexpr int kStep = lesser(kWordLanes, kSlots / 2);
  if (length < kStep) return for_each_vector<kStep>(0, length, body);
#pragma unroll
  for (int i = 0; i + kStep < kSlots; i += kStep) {
    if (i + kStep < length) body(Width<kStep>(), i);
  }
  body(Width<kStep>(), length - kStep);
}

ACCY_KERNEL() {
  for_each_batch(args, host, [&](Index first, Index last, Index) {
    const Packing packing{order_of(args), int(args.position_bits)};
    const Index length = args.length;
    alignas(64) Block packed;
    alignas(64) Block sorted;
    Packing::Spare spare[kSlots];
    for (auto& words : packed) {
      for (Word& word : words) word = kPadding;
    }
    for (; first < last; first += kWordLanes) {
      const Index rows = lesser<Index>(kWordLanes, last - first);
#pragma clang loop unroll(disable)
      for (Index i = 0; i < rows; ++i) {
        const Bits* const keys = row_at(args, first + i).keys;
        cover(length, [&]<int N>(Width<N>, Index at) { packing.pack<N>(keys, packed[i], at); });
      }
      sort_block(packed, sorted);
#pragma clang loop unroll(disable)
      for (Index i = 0; i < rows; ++i) {
        const Row row = row_at(args, first + i);
        if constexpr (kValues) packing.gather(row, sorted[i], spare, 0, length);
        cover(length,
              [&]<int N>(Width<N>, Index at) { packing.unpack<N>(row, sorted[i], spare, at); });
      }
    }
  });
}
