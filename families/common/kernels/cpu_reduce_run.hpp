// The total of a run: elements that lie a fixed step apart. Its entry is total_of_run. The grouping
// depends only on the count.
//
// A floating sum goes in "pages", in which no total takes more than kChain additions, and a Carry
// adds up the pages. So each term is rounded at most kChain + 12 times, at any length.
#pragma once

#include "families/common/kernels/carry.hpp"
#include "families/common/kernels/cpu_reduce_group.hpp"
#include "families/common/kernels/cpu_vector.hpp"

using given::In;  // of the elements

constexpr int kWidth = kLanes<Acc>;
using Vector = Vec<Acc, kWidth>;

// Where the page ends that starts at `first`, with steps of `step`.
ACCY_FN Index page_end(Index first, Index step, Index end) {
  return kFloatSum ? lesser(end, first + kChain * step) : end;
}

// For a count of at least 1, and in a floating sum at most a page.
ACCY_FN Acc total_of_elements(const In* x, Index step, Index count) {
  const auto at = [&](Index i) { return cast<Acc>(x[i * step]); };
  Acc total = at(0);
  Index i = 1;
  // Only one combine in four waits for the one before.
#pragma clang loop vectorize(disable) unroll(disable)
  for (; i + 4 <= count; i += 4) {
    const auto pair = [&](Index first) { return combine_in_group(at(first), at(first + 1)); };
    total = combine_in_group(total, combine_in_group(pair(i), pair(i + 2)));
  }
#pragma clang loop vectorize(disable) unroll(disable)
  for (; i < count; ++i) total = combine_in_group(total, at(i));
  return total;
}

// The same for any count.
ACCY_FN Acc total_of_strided(const In* x, Index step, Index count) {
  // A page is a first element and groups of four.
  constexpr Index kPage = 1 + 4 * kChain;
  if (!kFloatSum || count <= kPage) return total_of_elements(x, step, count);
  auto total = Carry<Acc>::of(no_term<Acc>());
#pragma nounroll
  for (Index done = 0; done < count; done += kPage) {
    total =
        total.then(total_of_elements(x + done * step, step, lesser(kPage, count - done))).settled();
  }
  return total.value();
}

template <int Half = kWidth / 2>
ACCY_FN Acc total_of_lanes(Vector lanes) {
  if constexpr (Half == 0) {
    return lanes[0];
  } else {
    // Far lanes first is cheaper, and neighbours first keeps the order.
    constexpr int kDistance = kCommutative ? Half : kWidth / 2 / Half;
    const Vector partners = permute(lanes, lanes, [](int i) { return i ^ kDistance; });
    return total_of_lanes<Half / 2>(combine_in_group(lanes, partners));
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

// The total of `steps` vectors from each of four streams, which start `apart` and move by
// `advance`.
ACCY_FN Vector total_of_streams(const In* x, Index apart, Index advance, Index steps) {
  const auto at = [&](Index i) { return load_as<Acc, kWidth>(x + i); };
  Vector totals[] = {at(0), at(apart), at(2 * apart), at(3 * apart)};
#pragma nounroll
  for (Index i = advance; i < steps * advance; i += advance) {
#pragma unroll
    for (int v = 0; v < 4; ++v) totals[v] = combine(totals[v], at(i + v * apart));
  }
  return combine(combine(totals[0], totals[1]), combine(totals[2], totals[3]));
}

// The same for more than a page of 4 * `steps` vectors. If they are many, each stream has a
// quarter, since one core reads several streams faster than one.
[[gnu::noinline]] static void add_pages(Vector& total, const In* x, Index steps) {
  const bool far = steps * kWidth >= Index(4096 / sizeof(In));
  const Index advance = far ? kWidth : 4 * kWidth;
  auto pages = Carry<Vector>::of(total);
#pragma nounroll
  for (Index done = 0, end; done < steps; done = end) {
    end = page_end(done, 1, steps);
    const Index apart = far ? steps * kWidth : kWidth;
    pages = pages.then(total_of_streams(x + done * advance, apart, advance, end - done)).settled();
  }
  total = pages.value();
}

// Each lane keeps its own total, in four vectors. For a count of at least kWidth.
ACCY_FN Acc total_in_any_order(const In* x, Index count) {
  const Index whole = before_last_vector(count);
  const Index steps = u64(whole) / (4 * kWidth);
  Vector total = last_vector(x, count);
  if (steps > kChain) [[unlikely]] {
    Vector long_total = total;
    add_pages(long_total, x, steps);
    total = long_total;
  } else if (steps > 0) {
    total = combine(total, total_of_streams(x, kWidth, 4 * kWidth, steps));
  }
#pragma nounroll
  for (Index i = 4 * kWidth * steps; i < whole; i += kWidth) {
    total = combine(total, load_as<Acc, kWidth>(x + i));
  }
  return total_of_lanes(total);
}

// Combines neighbouring lanes, so that two vectors become one.
ACCY_FN Vector combine_neighbours(Vector earlier, Vector later) {
  return combine_in_group(permute(earlier, later, [](int i) { return 2 * i; }),
                          permute(earlier, later, [](int i) { return 2 * i + 1; }));
}

// A tree over each block of a power of two of vectors, the largest blocks first. For a count of at
// least 1.
ACCY_FN Acc total_in_order(const In* x, Index count) {
  constexpr Index kMostPairs = 32;
  Vector tree[kMostPairs];
  Carry<Acc> total{};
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
    const Acc block = total_of_lanes(tree[0]);
    total = done == 0 ? Carry<Acc>::of(block) : extend_group(total, block).settled();
    done += 2 * kWidth * pairs;
  }
  if (done == count) return total.value();
  const Acc rest = total_of_elements(x + done, 1, count - done);
  return done == 0 ? rest : extend_group(total, rest).value();
}

[[gnu::noinline]] static Acc sum_of_neighbours(const In* x, Index count) {
  return total_in_order(x, count);
}

// Terms that cancel their neighbours may still overflow a lane that gets all of one sign. So a
// floating sum by lanes is formed again, in order, unless it is finite.
ACCY_FN Acc unless_overflowed(Acc by_lanes, const In* x, Index count) {
  if constexpr (kFloatSum) {
    if (by_lanes - by_lanes != 0) [[unlikely]]
      return sum_of_neighbours(x, count);
  }
  return by_lanes;
}

// For a count of at least 1. With Contiguous the step is 1.
template <bool Contiguous>
ACCY_FN Acc total_of_run(const In* x, Index step, Index count) {
  if constexpr (!Contiguous) {
    return total_of_strided(x, step, count);
  } else if constexpr (!kCommutative) {
    return total_in_order(x, count);
  } else {
    if (count < kWidth) return total_of_elements(x, 1, count);
    return unless_overflowed(total_in_any_order(x, count), x, count);
  }
}
