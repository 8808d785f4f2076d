// How the CPU's kernels share out rows and stretches of a row, and the rows that need no sorting.
//
// `args.workers` threads each claim `args.batch` rows at a time, and `args.parts` may share a row.
#pragma once

#include "families/common/kernels/cpu_vector.hpp"
#include "families/sort/kernels/order.hpp"

using given::kLeastPart;  // the fewest keys that are worth a thread
using given::kMaxParts;   // the most threads on one row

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

template <class T, int N>
ACCY_FN u64 mask_of(Vec<T, N> comparison) {
  return bit_cast<Unsigned<N / 8>>(__builtin_convertvector(comparison, Vec<bool, N>));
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

  // Calls body(part, begin, end) for each part of [0, count). Each body is compiled just once.
  template <class Body>
  ACCY_FN void divide(Index count, Body body) const {
    run_parts(count, &body, [](void* context, Index part, Index begin, Index end) {
      (*static_cast<Body*>(context))(part, begin, end);
    });
  }

  // As many of them as `count` keys keep busy.
  Team sized_for(Index count) const {
    return {host, greater<Index>(1, lesser(parts, count / kLeastPart))};
  }

 private:
  [[gnu::noinline]] void run_parts(Index count, void* context,
                                   void (*body)(void*, Index, Index, Index)) const {
    if (parts == 1) return body(context, 0, 0, count);
    host.parallel_for(parts, [&](Index part) {
      body(context, part, boundary(count, part), boundary(count, part + 1));
    });
  }

  Index share(Index count) const { return round_up(ceil_div(count, parts), 64); }
};

// Whether each key from `begin` to `end` may stay before the next one, or if `falling` go after it.
// The row has more than a vector of keys.
[[gnu::noinline]] inline bool is_monotonic(const Bits* keys, Index begin, Index end, Order order,
                                           bool falling) {
  constexpr int kStep = kLanes<Bits>;
  const Bits* const lower = keys + falling;
  const Bits* const higher = keys + !falling;
#pragma nounroll
  for (; begin < end; begin += kStep) {
    const Index i = lesser(begin, end - kStep);
    const auto low = order.code(load<kStep>(lower + i));
    const auto high = order.code(load<kStep>(higher + i));
    if (__builtin_reduce_or(high < low)) return false;
  }
  return true;
}

// Moves the elements from `begin` to `end` of the first half, and their partners in the second.
template <class T>
ACCY_FN void reverse_into(const T* from, T* to, Index length, Index begin, Index end) {
  for_each_vector<kLanes<T>>(begin, end, [=]<int N>(Width<N>, Index low) {
    const Index high = length - N - low;
    const Vec<T, N> first = load<N>(from + low);
    store(to + low, reversed(load<N>(from + high)));
    store(to + high, reversed(first));
  });
}

[[gnu::noinline]] inline void write_monotonic(const Row& row, Index length, bool falling,
                                              Index begin, Index end) {
  const auto move = [=](const auto* from, auto* to) {
    if (!falling) return copy_unless_same(from + begin, to + begin, end - begin);
    reverse_into(from, to, length, begin / 2, end / 2);
    if (end == length && length % 2 == 1) to[length / 2] = from[length / 2];
  };
  if constexpr (kIndices) {
    const Value first = falling ? length - 1 : 0;
    const Value step = falling ? -1 : 1;
    for_each_vector<kLanes<Value>>(begin, end, [=, to = row.values_out]<int N>(Width<N>, Index i) {
      store(to + i, lane_numbers<Value, N>() * step + Value(first + i * step));
    });
  } else {
    move(row.keys, row.keys_out);
    if constexpr (kValues) move(row.values, row.values_out);
  }
}

// The first position from `at` on that does not tie with the one before it.
[[gnu::noinline]] inline Index next_run(const Bits* keys, Index length, Order order, Index at) {
#pragma nounroll
  while (at > 0 && at < length && order.code(keys[at]) == order.code(keys[at - 1])) ++at;
  return at;
}

// Bit i says whether keys i and i + 1 tie, of `count` keys that are in order.
ACCY_FN u64 tie_bits(const Bits* keys, Index count, Order order) {
  // Between two keys of one sign, neither a zero nor NaN, only keys of the same bits tie.
  if (count > 64 && !order.is_shared(order.code(keys[0])) &&
      !order.is_shared(order.code(keys[64])) &&
      (!kIsFloating<Key> || Bits(keys[0] ^ keys[64]) < Order::kSign)) {
    return mask_of(load<64>(keys) == load<64>(keys + 1));
  }
  u64 bits = 0;
#pragma clang loop unroll(disable) vectorize(disable)
  for (Index i = 0; i < lesser<Index>(count - 1, 64); ++i) {
    bits |= u64(order.code(keys[i]) == order.code(keys[i + 1])) << i;
  }
  return bits;
}

// Reversing a row has reversed each run of equal keys too. This turns back those from `begin` to
// `end`, which cut no run.
[[gnu::noinline]] inline void restore_ties(const Row row, Index length, Order order, Index begin,
                                           Index end) {
  const Bits* const keys = kIndices ? row.keys : row.keys_out;
  for (Index next; begin < end; begin = next) {
    next = begin + 64;
    for (u64 ties = tie_bits(keys + begin, end - begin, order); ties != 0;) {
      const Index first = begin + __builtin_ctzll(ties);
      const u64 carried = ties + (ties & -ties);  // its lowest bit is that of the run's last key
      if (carried == 0) next = next_run(keys, end, order, next);
      const Index last = carried == 0 ? next - 1 : begin + __builtin_ctzll(carried);
      ties &= carried;
      Index low = kIndices ? length - 1 - last : first;
      Index high = low + last - first;
#pragma clang loop unroll(disable) vectorize(disable)
      do {
        swap(row.values_out[low], row.values_out[high]);
        if constexpr (kValues) swap(row.keys_out[low], row.keys_out[high]);
      } while (++low < --high);
    }
  }
}

// The indices of the runs that start from `begin` to `end` of a falling row. They go in pieces, so
// that ties are restored in the cache.
ACCY_FN void write_falling_indices(const Row& row, Index length, Order order, Index begin,
                                   Index end) {
  constexpr Index kPiece = 1024;
  begin = next_run(row.keys, end, order, begin);
  for (Index next; begin < end; begin = next) {
    next = next_run(row.keys, length, order, lesser(begin + kPiece, end));
    write_monotonic(row, length, true, length - next, length - begin);
    restore_ties(row, length, order, begin, next);
  }
}

// Finishes a row that is sorted already, either way. Most others are turned down by one vector.
ACCY_FN bool finish_if_monotonic(const Row& row, Index length, Order order, Team team) {
  if (length <= 2 * kVectorBytes) return false;
  const bool falling = order.code(row.keys[length - 1]) < order.code(row.keys[0]);
  if (!is_monotonic(row.keys, 0, kVectorBytes, order, falling)) return false;
  // These passes take a small part of the time of those that the team was chosen for.
  const Team few = team.sized_for(length / 32);
  bool broken = false;
  few.divide(length - 1, [&](Index, Index begin, Index end) {
    if (is_monotonic(row.keys, begin, end, order, falling)) return;
    __atomic_store_n(&broken, true, __ATOMIC_RELAXED);
  });
  if (broken) return false;
  if (!kIndices && !falling && row.keys == row.keys_out &&
      (!kValues || row.values == row.values_out)) {
    return true;
  }
  few.divide(length, [&](Index, Index begin, Index end) {
    if (kIndices && falling) return write_falling_indices(row, length, order, begin, end);
    write_monotonic(row, length, falling, begin, end);
  });
  if (kValues && falling) restore_ties(row, length, order, 0, length);
  return true;
}
