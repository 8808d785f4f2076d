// Vector partitions. Each puts the words below a pivot first, and returns how many there are.
#pragma once

#include "families/sort/kernels/cpu/words.hpp"

// What the variable permute moves: bytes in SSSE3 and NEON, 32-bit lanes in AVX2, else words.
using Granule = If<kVectorBytes == 16, u8, If<kVectorBytes == 32, u32, UnsignedWord>>;
constexpr int kGranules = kVectorBytes / sizeof(Granule);

// Row `mask` moves the lanes named in it to the front. Both sides keep their order.
template <int Lanes>
struct Permutations {
  using Source = If<kVectorBytes == 64, u8, Granule>;

  alignas(64) Source sources[1 << Lanes][kGranules] = {};

  constexpr Permutations() {
    constexpr int kPerLane = kGranules / Lanes;
    for (int mask = 0; mask < 1 << Lanes; ++mask) {
      int next[2] = {__builtin_popcount(mask) * kPerLane, 0};
      for (int g = 0; g < kGranules; ++g) sources[mask][next[mask >> g / kPerLane & 1]++] = g;
    }
  }
};
template <int Lanes>
constexpr Permutations<Lanes> kPermutations;

// The lanes named in `mask`, in order, and then the others.
template <int Lanes>
ACCY_FN Vec<Word, Lanes> partition_lanes(Vec<Word, Lanes> words, u32 mask) {
  if constexpr (Lanes <= 8) {
    const auto sources = resized<Granule>(load<kGranules>(kPermutations<Lanes>.sources[mask]));
    return Words(__builtin_shufflevector(Vec<Granule, kGranules>(words), sources));
  } else {
    // A table would be too large.
#ifdef __AVX512F__
    const auto others = __builtin_ia32_compresssi512_mask(words, words, u16(~mask));
    return __builtin_ia32_compresssi512_mask(words, reversed(Vec<Word, Lanes>(others)), u16(mask));
#else
    Vec<Word, Lanes> moved = words;
    int next[2] = {__builtin_popcount(mask), 0};
#pragma nounroll
    for (int lane = 0; lane < Lanes; ++lane) moved[next[mask >> lane & 1]++] = words[lane];
    return moved;
#endif
  }
}

// Grows the two sides towards each other. Each vector is stored whole at both ends, so each needs a
// vector of free room, or else the two must be the very same.
struct Splitter {
  Word* low;   // the end of the words below the pivot
  Word* high;  // the start of the others
  Word pivot;

  // Takes the first `count` lanes. The rest are sent to the middle, where they are overwritten.
  ACCY_FN void take(Words words, int count = kWordLanes) {
    constexpr u32 kAll = (1 << kWordLanes) - 1;
    const auto below = __builtin_convertvector(words < pivot, Vec<bool, kWordLanes>);
    const u32 mask = (bit_cast<Unsigned<ceil_div(kWordLanes, 8)>>(below) | kAll << count) & kAll;
    const Words split = partition_lanes(words, mask);
    const Index lows = __builtin_popcount(mask);
    store(low, split);
    store(high - kWordLanes, split);
    low += lows - (kWordLanes - count);
    high += lows - kWordLanes;
  }

  // Fills the gap, of at least two vectors, from another buffer.
  ACCY_FN void take_all(const Word* from) {
    const Word* const end = from + (high - low);
    const int odd = u64(high - low) % kWordLanes;
    take(load<kWordLanes>(from), odd);
#pragma unroll 2
    for (from += odd; from != end; from += kWordLanes) take(load<kWordLanes>(from));
  }
};

ACCY_FN Index partition_into(const Word* from, Word* to, Index count, Word pivot) {
  Splitter splitter{to, to + count, pivot};
  splitter.take_all(from);
  return splitter.low - to;
}

constexpr int kPartitionBlock = 1024 / sizeof(Word);
// Hardware prefetchers lose a stream that is read in fits and starts.
constexpr int kVectorsAhead = 2048 / kVectorBytes;

// In place, for at least two blocks. A block from each end is set aside to make room. Reading goes
// on at the end with less room, which leaves the other a whole block of it.
[[gnu::noinline]] inline Index partition(Word* words, Index count, Word pivot) {
  Word aside[3 * kPartitionBlock];
  const Index head = kPartitionBlock + count % kPartitionBlock;
  const Word* front = words + head;
  const Word* back = words + count - kPartitionBlock;
  __builtin_memcpy(aside, back, kPartitionBlock * sizeof(Word));
  __builtin_memcpy(aside + kPartitionBlock, words, head * sizeof(Word));

  Splitter splitter{words, words + count, pivot};
  while (front != back) {
    const bool at_front = front - splitter.low <= splitter.high - back;
    const Index step = at_front ? kWordLanes : -kWordLanes;
    const Word* next = at_front ? front : back - kWordLanes;
    front += at_front ? kPartitionBlock : 0;
    back -= at_front ? 0 : kPartitionBlock;
#pragma unroll 4
    for (int i = 0; i < kPartitionBlock; i += kWordLanes, next += step) {
      __builtin_prefetch(next + step * kVectorsAhead);
      splitter.take(load<kWordLanes>(next));
    }
  }
  splitter.take_all(aside);
  return splitter.low - words;
}

// A position among stretches of words that are taken as one sequence.
struct Stretches {
  Index begins[kMaxParts];
  Index sizes[kMaxParts];

  struct Rest {
    Index begin;
    Index size;
  };
  // What remains of the stretch that holds the sequence's word `position`.
  Rest from(Index position) const {
    int i = 0;
    while (position >= sizes[i]) position -= sizes[i++];
    return {begins[i] + position, sizes[i] - position};
  }
};

// Each thread partitions a part. Then the high words that lie before the final boundary trade
// places with the low words after it, of which there are as many.
[[gnu::noinline]] inline Index partition(Word* words, Index count, Word pivot, Team team) {
  Index lows[kMaxParts];
  team.divide(count, [&](Index part, Index begin, Index end) {
    lows[part] = partition(words + begin, end - begin, pivot);
  });
  Index boundary = 0;
#pragma clang loop unroll(disable) vectorize(disable)
  for (Index part = 0; part < team.parts; ++part) boundary += lows[part];

  Stretches early;
  Stretches late;
  Index misplaced = 0;
#pragma clang loop unroll(disable) vectorize(disable)
  for (Index part = 0; part < team.parts; ++part) {
    const Index begin = team.boundary(count, part);
    const Index middle = begin + lows[part];
    early.begins[part] = middle;
    early.sizes[part] =
        greater<Index>(0, lesser(team.boundary(count, part + 1), boundary) - middle);
    late.begins[part] = greater(begin, boundary);
    late.sizes[part] = greater<Index>(0, middle - late.begins[part]);
    misplaced += late.sizes[part];
  }
  team.divide(misplaced, [&](Index, Index begin, Index end) {
    while (begin < end) {
      const auto a = early.from(begin);
      const auto b = late.from(begin);
      const Index size = lesser(end - begin, lesser(a.size, b.size));
      for_each_vector<kWordLanes>(0, size, [=]<int N>(Width<N>, Index i) {
        const auto held = load<N>(words + a.begin + i);
        store(words + a.begin + i, load<N>(words + b.begin + i));
        store(words + b.begin + i, held);
      });
      begin += size;
    }
  });
  return boundary;
}
