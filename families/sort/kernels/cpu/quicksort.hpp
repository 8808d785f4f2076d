// Quicksort on vectors of words, with sorting networks at the leaves.
//
// Long ranges are partitioned in place, and their two sides may go to different threads. Ranges
// that fit the first-level cache are partitioned back and forth between their home and a buffer,
// which needs less set-up. Every partition leaves words on both sides; a range of equal words is
// recognised and left alone; and one that is still unsorted at the depth limit goes to heapsort.
#pragma once

#include "families/sort/kernels/cpu/network.hpp"
#include "families/sort/kernels/cpu/partition.hpp"

[[gnu::noinline]] inline void heapsort(Word* words, Index count) {
  for (Index unheaped = count / 2; count > 1;) {
    if (unheaped > 0) {
      --unheaped;
    } else {
      swap(words[0], words[--count]);
    }
    for (Index parent = unheaped, child; (child = 2 * parent + 1) < count; parent = child) {
      child += child + 1 < count && words[child] < words[child + 1];
      if (words[child] <= words[parent]) break;
      swap(words[parent], words[child]);
    }
  }
}

ACCY_FN Words median(Words a, Words b, Words c) {
  order_pair(a, b);
  order_pair(b, c);
  order_pair(a, b);
  return b;
}

// A word that differs from `word`, or else `word`.
[[gnu::noinline]] inline Word find_other(const Word* words, Index count, Word word) {
  for (Index i = 0; i < count; i += kWordLanes) {
    const Words next = load<kWordLanes>(words + lesser(i, count - kWordLanes));
    if (!__builtin_reduce_or(next != word)) continue;
    const Word least = __builtin_reduce_min(next);
    return least != word ? least : __builtin_reduce_max(next);
  }
  return word;
}

// Picks a pivot that some words are below and some are not. Fails if all are equal.
ACCY_FN bool choose_pivot(const Word* words, Index count, Words sample, Word& pivot) {
  sort_lanes(sample);
  pivot = sample[kWordLanes / 2];
  if (sample[0] < pivot) return true;
  const Word other = find_other(words, count, pivot);
  if (other == pivot) return false;
  pivot += other > pivot;
  return true;
}

// Sorts `words` into `home`, which is either it or `other`.
inline void sort_cached(Word* words, Word* other, Word* home, Index count, Index depth_left) {
  while (count > kLeafWords) {
    const Word* const middle = words + (count - kWordLanes) / 2;
    const Words sample = median(load<kWordLanes>(middle - count / 3), load<kWordLanes>(middle),
                                load<kWordLanes>(middle + count / 3));
    Word pivot;
    const bool too_deep = depth_left-- == 0;
    if (too_deep) heapsort(words, count);
    if (too_deep || !choose_pivot(words, count, sample, pivot)) {
      return copy_unless_same(words, home, count);
    }
    const Index lows = partition_into(words, other, count, pivot);
    swap(words, other);
    sort_cached(words, other, home, lows, depth_left);
    words += lows;
    other += lows;
    home += lows;
    count -= lows;
  }
  sort_leaf(words, home, count);
}

constexpr Index kCachedWords = 16384 / sizeof(Word);

[[gnu::noinline]] inline void sort_cached(Word* words, Index count, Index depth_left) {
  alignas(64) Word buffer[kCachedWords];
  sort_cached(words, buffer, words, count, depth_left);
}

// In each lane, a median of medians of nine words. They come from uneven places, so that no period
// in the data lines up with them.
ACCY_FN Words wide_sample(const Word* words, Index count) {
  const Index stretch = count / 9;
  u64 state = count;
  Words picks[9];
#pragma unroll
  for (int i = 0; i < 9; ++i) {
    state = state * 0x9e3779b97f4a7c15 + 1;
    const auto offset = Index((unsigned __int128)state * u64(stretch - kWordLanes) >> 64);
    picks[i] = load<kWordLanes>(words + i * stretch + offset);
  }
  return median(median(picks[0], picks[3], picks[6]), median(picks[1], picks[4], picks[7]),
                median(picks[2], picks[5], picks[8]));
}

// Calls finish(words, count) on each range as soon as it is final, while it is still in the cache.
template <class Finish>
struct Quicksort {
  Team team;
  Index length;  // of the whole row
  Finish finish;

  [[gnu::noinline]] void sort(Word* words, Index count, Index depth_left) const {
    Word pivot;
    if (count <= kLeafWords) {
      sort_leaf(words, words, count);
    } else if (count <= kCachedWords) {
      sort_cached(words, count, depth_left);
    } else if (depth_left == 0) {
      heapsort(words, count);
    } else if (choose_pivot(words, count, wide_sample(words, count), pivot)) {
      return split(words, count, pivot, depth_left);
    }
    finish(words, count);
  }

  [[gnu::noinline]] void split(Word* words, Index count, Word pivot, Index depth_left) const {
    // A range gets threads in proportion to its size, since the others are busy elsewhere.
    const Team helpers = Team{team.host, team.parts * count / length}.sized_for(count);
    const Index lows = helpers.parts > 1 ? partition(words, count, pivot, helpers)
                                         : partition(words, count, pivot);
    const auto sort_side = [=, this](Index side) {
      sort(words + side * lows, side == 0 ? lows : count - lows, depth_left - 1);
    };
    if (team.parts > 1 && count > greater<Index>(kLeastPart, length / (32 * team.parts))) {
      team.host.parallel_for(2, sort_side);
    } else {
      sort_side(0);
      sort_side(1);
    }
  }
};
