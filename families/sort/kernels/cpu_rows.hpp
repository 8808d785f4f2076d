// How the CPU's kernels share out rows and stretches of a row, and the rows that need no sorting.
#pragma once

#include "families/sort/kernels/order.hpp"

template <class T>
ACCY_FN void swap(T& a, T& b) {
  const T held = a;
  a = b;
  b = held;
}

ACCY_FN int bit_width(u64 value) { return value == 0 ? 0 : 64 - __builtin_clzll(value); }

template <class T>
ACCY_FN void copy_unless_same(const T* from, T* to, Index count) {
  if (from != to) __builtin_memcpy(to, from, count * sizeof(T));
}

template <int N>
struct Width {};

// Calls body(Width<N>, i) on whole vectors of [begin, end), and body(Width<1>, i) on the rest.
template <int N, class Body>
ACCY_FN void for_each_vector(Index begin, Index end, Body body) {
  Index i = begin;
#pragma clang loop unroll(disable)
  for (; i + N <= end; i += N) body(Width<N>(), i);
#pragma clang loop unroll(disable) vectorize(disable)
  for (; i < end; ++i) body(Width<1>(), i);
}

// Calls body(first, last, worker) on batches of rows. `worker` numbers a private piece of scratch.
template <class Body>
ACCY_FN void for_each_batch(const Args& args, const Host& host, Body body) {
  const Index rows = args.rows.count();
  Index claimed = 0;
  host.parallel_for(args.workers, [&](Index worker) {
    Index first;
    while ((first = __atomic_fetch_add(&claimed, args.batch, __ATOMIC_RELAXED)) < rows) {
      body(first, lesser(first + args.batch, rows), worker);
    }
  });
}

template <class Body>
ACCY_FN void for_each_row(const Args& args, const Host& host, Body body) {
  for_each_batch(args, host, [&](Index first, Index last, Index worker) {
    for (Index row = first; row < last; ++row) body(row_at(args, row), worker);
  });
}

// The threads that work on one row: from 1 to kMaxParts.
struct Team {
  const Host& host;
  Index parts;

  // Where a part of [0, count) starts.
  Index boundary(Index count, Index part) const { return lesser(count, share(count) * part); }

  // Calls body(part, begin, end) for each part of [0, count).
  template <class Body>
  ACCY_FN void divide(Index count, Body body) const {
    if (parts == 1) return body(0, 0, count);
    host.parallel_for(
        parts, [&](Index part) { body(part, boundary(count, part), boundary(count, part + 1)); });
  }

  // As many of them as `count` keys keep busy.
  Team sized_for(Index count) const {
    return {host, greater<Index>(1, lesser(parts, count / kLeastPart))};
  }

 private:
  Index share(Index count) const { return round_up(ceil_div(count, parts), 64); }
};

// Whether each key may stay before the next one; with Reversed, whether it may go after it.
template <bool Reversed>
bool is_monotonic(const Bits* keys, Index length, Order order) {
  constexpr int kStep = kLanes<Bits>;
  for (Index next = 0; next + 1 < length; next += kStep) {
    const Index i = lesser(next, length - 1 - kStep);
    const auto earlier = order.code(load<kStep>(keys + i));
    const auto later = order.code(load<kStep>(keys + i + 1));
    const auto breaks = !Reversed ? later < earlier : kStable ? later >= earlier : later > earlier;
    if (__builtin_reduce_or(breaks)) return false;
  }
  return true;
}

template <class T>
void reverse_into(const T* from, T* to, Index length) {
#pragma clang loop unroll(disable) vectorize(disable)
  for (Index low = 0, high = length - 1; low <= high; ++low, --high) {
    const T first = from[low];
    to[low] = from[high];
    to[high] = first;
  }
}

// Finishes a row that is sorted already, either way. Most others are turned down by one vector.
ACCY_FN bool finish_if_monotonic(const Row& row, Index length, Order order) {
  if (length <= 2 * kVectorBytes) return false;
  const bool sorted = is_monotonic<false>(row.keys, length, order);
  if (!sorted && !is_monotonic<true>(row.keys, length, order)) return false;
  const auto move = [&](const auto* from, auto* to) {
    sorted ? copy_unless_same(from, to, length) : reverse_into(from, to, length);
  };
  if constexpr (kIndices) {
#pragma clang loop unroll(disable) interleave(disable)
    for (Index i = 0; i < length; ++i) row.values_out[i] = Value(sorted ? i : length - 1 - i);
  } else {
    move(row.keys, row.keys_out);
    if (kValues) move(row.values, row.values_out);
  }
  return true;
}
