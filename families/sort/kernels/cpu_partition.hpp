// Vector partitions. Each puts the words below a pivot first, and returns how many there are.
#pragma once

#include "families/sort/kernels/cpu_words.hpp"

// The table of permutations has a row for each outcome of a comparison, so 8 lanes is the most.
constexpr int kSplitBytes = lesser(kVectorBytes, 32);
constexpr int kSplitLanes = kSplitBytes / sizeof(Word);
using SplitWords = Vec<Word, kSplitLanes>;

// What the variable permute moves: bytes in SSSE3 and NEON, 32-bit lanes in AVX2.
using Granule = If<kSplitBytes == 16, u8, u32>;
constexpr int kGranules = kSplitBytes / sizeof(Granule);

struct Permutations {
  alignas(64) Granule sources[1 << kSplitLanes][kGranules] = {};

  // Row `mask` moves the lanes named in it to the front. Both sides keep their order.
  constexpr Permutations() {
    constexpr int kPerLane = kGranules / kSplitLanes;
    for (int mask = 0; mask < 1 << kSplitLanes; ++mask) {
      int next[2] = {__builtin_popcount(mask) * kPerLane, 0};
      for (int g = 0; g < kGranules; ++g) sources[mask][next[mask >> g / kPerLane & 1]++] = g;
    }
  }
};
constexpr Permutations kPermutations;

ACCY_FN SplitWords front_loaded(SplitWords words, u32 mask) {
  const auto sources = load<kGranules>(kPermutations.sources[mask]);
  return SplitWords(__builtin_shufflevector(Vec<Granule, kGranules>(words), sources));
}

// Grows the two sides towards each other. Each vector is stored whole at both ends, so each needs a
// vector of free room, or else the two must be the very same.
struct Splitter {
  Word* low;   // the end of the words below the pivot
  Word* high;  // the start of the others
  Word pivot;

  // Takes the first `count` lanes. The rest are sent to the middle, where they are overwritten.
  ACCY_FN void take(SplitWords words, int count = kSplitLanes) {
    constexpr u32 kAll = (1 << kSplitLanes) - 1;
    const auto below = __builtin_convertvector(words < pivot, Vec<bool, kSplitLanes>);
    const u32 mask = (bit_cast<u8>(below) | kAll << count) & kAll;
    const SplitWords split = front_loaded(words, mask);
    const Index lows = __builtin_popcount(mask);
    store(low, split);
    store(high - kSplitLanes, split);
    low += lows - (kSplitLanes - count);
    high += lows - kSplitLanes;
  }

  // Fills the gap, of at least two vectors, from another buffer.
  ACCY_FN void take_all(const Word* from) {
    const Word* const end = from + (high - low);
    const int odd = u64(high - low) % kSplitLanes;
    take(load<kSplitLanes>(from), odd);
#pragma unroll 2
    for (from += odd; from != end; from += kSplitLanes) take(load<kSplitLanes>(from));
  }
};

ACCY_FN Index partition_into(const Word* from, Word* to, Index count, Word pivot) {
  Splitter splitter{to, to + count, pivot};
  splitter.take_all(from);
  return splitter.low - to;
}

constexpr int kPartitionBlock = 32 * kSplitLanes;
// Hardware prefetchers lose a stream that is read in fits and starts.
constexpr int kVectorsAhead = 64;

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
    const Index step = at_front ? kSplitLanes : -kSplitLanes;
    const Word* next = at_front ? front : back - kSplitLanes;
    front += at_front ? kPartitionBlock : 0;
    back -= at_front ? 0 : kPartitionBlock;
#pragma unroll 4
    for (int i = 0; i < kPartitionBlock; i += kSplitLanes, next += step) {
      __builtin_prefetch(next + step * kVectorsAhead);
      splitter.take(load<kSplitLanes>(next));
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
