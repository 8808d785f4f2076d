// The total of one run of elements, for Reduce and SegmentSum. The grouping depends only on the
// count. In, Acc, combine, identity and kCommutative are defined before it.
#pragma once

#include "families/common/kernels/cpu_vector.hpp"

constexpr int kWidth = kLanes<Acc>;
using Vector = Vec<Acc, kWidth>;

// For a count of at least 1.
ACCY_FN Acc total_of_elements(const In* x, Index step, Index count) {
  const auto at = [&](Index i) { return cast<Acc>(x[i * step]); };
  Acc total = at(0);
  Index i = 1;
  // Only one combine in four waits for the one before.
#pragma clang loop vectorize(disable) unroll(disable)
  for (; i + 4 <= count; i += 4) {
    total = combine(total, combine(combine(at(i), at(i + 1)), combine(at(i + 2), at(i + 3))));
  }
#pragma clang loop vectorize(disable) unroll(disable)
  for (; i < count; ++i) total = combine(total, at(i));
  return total;
}

template <int Half = kWidth / 2>
ACCY_FN Acc total_of_lanes(Vector lanes) {
  if constexpr (Half == 0) {
    return lanes[0];
  } else {
    // Far lanes first is cheaper, and neighbours first keeps the order.
    constexpr int kDistance = kCommutative ? Half : kWidth / 2 / Half;
    const Vector partners = permute(lanes, lanes, [](int i) { return i ^ kDistance; });
    return total_of_lanes<Half / 2>(combine(lanes, partners));
  }
}

// The elements that whole vectors cover, short of the last vector. That one may overlap them, and
// has the identity in the lanes that do.
ACCY_FN Index before_last_vector(Index count) { return (count - 1) & -Index(kWidth); }
ACCY_FN Vector last_vector(const In* x, Index count) {
  using Position = Signed<sizeof(Acc)>;
  Vec<Position, kWidth> lane;
#pragma unroll
  for (int i = 0; i < kWidth; ++i) lane[i] = i;
  return select(lane >= Position(before_last_vector(count) + kWidth - count),
                load_as<Acc, kWidth>(x + count - kWidth), identity<Vector>());
}

// Each lane keeps its own total, in four vectors. In a long run each of those has a quarter, since
// one core reads several streams faster than one. For a count of at least kWidth.
ACCY_FN Acc total_in_any_order(const In* x, Index count) {
  constexpr Index kLeastStream = 4096 / sizeof(In);
  const auto at = [&](Index i) { return load_as<Acc, kWidth>(x + i); };
  const Index whole = before_last_vector(count);
  const Index quarter = whole / 4 & -Index(kWidth);
  Vector total = last_vector(x, count);
  if (quarter > 0) {
    const Index apart = quarter >= kLeastStream ? quarter : kWidth;
    const Index advance = quarter >= kLeastStream ? kWidth : 4 * kWidth;
    Vector totals[] = {at(0), at(apart), at(2 * apart), at(3 * apart)};
#pragma nounroll
    for (Index i = advance; i < quarter / kWidth * advance; i += advance) {
#pragma unroll
      for (int v = 0; v < 4; ++v) totals[v] = combine(totals[v], at(i + v * apart));
    }
    total = combine(total, combine(combine(totals[0], totals[1]), combine(totals[2], totals[3])));
  }
#pragma nounroll
  for (Index i = 4 * quarter; i < whole; i += kWidth) total = combine(total, at(i));
  return total_of_lanes(total);
}

// Combines neighbouring lanes, so that two vectors become one.
ACCY_FN Vector combine_neighbours(Vector earlier, Vector later) {
  return combine(permute(earlier, later, [](int i) { return 2 * i; }),
                 permute(earlier, later, [](int i) { return 2 * i + 1; }));
}

// A tree over each block of a power of two of vectors, the largest blocks first. For a count of at
// least 1.
ACCY_FN Acc total_in_order(const In* x, Index count) {
  constexpr Index kMostPairs = 32;
  Vector tree[kMostPairs];
  Acc total{};
  Index done = 0;
#pragma nounroll
  while (count - done >= 2 * kWidth) {
    const u64 room = lesser((count - done) / (2 * kWidth), kMostPairs);
    const Index pairs = Index(1) << (63 - __builtin_clzll(room));
#pragma nounroll
    for (Index i = 0; i < pairs; ++i) {
      const In* const pair = x + done + 2 * kWidth * i;
      tree[i] = combine_neighbours(load_as<Acc, kWidth>(pair), load_as<Acc, kWidth>(pair + kWidth));
    }
#pragma nounroll
    for (Index level = pairs / 2; level > 0; level /= 2) {
#pragma nounroll
      for (Index i = 0; i < level; ++i) tree[i] = combine_neighbours(tree[2 * i], tree[2 * i + 1]);
    }
    total = done == 0 ? total_of_lanes(tree[0]) : combine(total, total_of_lanes(tree[0]));
    done += 2 * kWidth * pairs;
  }
  if (done == count) return total;
  const Acc rest = total_of_elements(x + done, 1, count - done);
  return done == 0 ? rest : combine(total, rest);
}

// For a count of at least 1. With Contiguous the step is 1.
template <bool Contiguous>
ACCY_FN Acc total_of_run(const In* x, Index step, Index count) {
  if constexpr (!Contiguous) {
    return total_of_elements(x, step, count);
  } else if constexpr (!kCommutative) {
    return total_in_order(x, count);
  } else {
    return count >= kWidth ? total_in_any_order(x, count) : total_of_elements(x, 1, count);
  }
}
