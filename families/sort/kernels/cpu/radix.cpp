// Stable radix sort of keys with values or indices, a byte of the code at a time.
//
// A range of more than `args.most_in_cache` pairs, or with threads to share it, is split by the top
// 8 bits that vary in it. The others are finished from the lowest byte up, skipping bytes that all
// keys share. So main memory sees about one pass. Data moves between the output and one spare copy.
//
// Indices have no keys beside them in the output, so only a last pass can go there. That is enough
// for keys of up to two bytes, which are all that the host sends.
#include "families/sort/kernels/cpu/rows.hpp"

using given::Key, given::Bits, given::Value, given::kIndices;

constexpr int kBuckets = 256;
constexpr int kDigits = sizeof(Bits);
constexpr Index kMostByInsertion = 32;

struct Pairs {
  Bits* keys;
  Value* values;

  Pairs operator+(Index offset) const {
    return {kIndices && !keys ? nullptr : keys + offset, values + offset};
  }
};

// Pairs to read. Null values stand for the positions.
struct Source {
  const Bits* keys;
  const Value* values;

  Source(const Bits* k, const Value* v) : keys(k), values(v) {}
  Source(Pairs pairs) : Source(pairs.keys, pairs.values) {}

  ACCY_FN Value value(Index i) const { return kIndices && !values ? Value(i) : values[i]; }
  bool touches(Pairs pairs) const { return keys == pairs.keys || values == pairs.values; }
};

struct RadixSort {
  Order order;
  Index most_in_cache;

  // Calls body(i, code). Codes that take several instructions are made a vector at a time.
  template <class Body>
  ACCY_FN void for_each_code(const Bits* keys, Index begin, Index end, Body body) const {
    constexpr Index kBatch = 256;
    const Order local = order;
    Bits codes[kBatch];
    for (; begin < end; begin += kBatch) {
      const Index count = lesser(kBatch, end - begin);
      if constexpr (kIsFloating<Key>) {
        for_each_vector<kLanes<Bits>>(0, count, [&]<int N>(Width<N>, Index i) {
          store(codes + i, local.code(load<N>(keys + begin + i)));
        });
      }
#pragma unroll 2
      for (Index i = 0; i < count; ++i) {
        body(begin + i, kIsFloating<Key> ? codes[i] : local.code(keys[begin + i]));
      }
    }
  }

  // The bits in which some codes differ.
  [[gnu::noinline]] Bits varying_bits(const Bits* keys, Index count, Team team) const {
    const Bits first = order.code(keys[0]);
    Bits varying = 0;
    team.divide(count, [&](Index, Index begin, Index end) {
      Bits found = 0;
#pragma clang loop interleave(disable)
      for (Index i = begin; i < end; ++i) found |= order.code(keys[i]) ^ first;
      __atomic_fetch_or(&varying, found, __ATOMIC_RELAXED);
    });
    return varying;
  }

  // `next` is where each bucket's next pair goes.
  [[gnu::noinline]] void scatter(Source from, Pairs to, Index begin, Index end, int shift,
                                 Index* __restrict next) const {
    for_each_code(from.keys, begin, end, [=](Index i, Bits code) {
      const Index position = next[u8(code >> shift)]++;
      if (!kIndices || to.keys) to.keys[position] = from.keys[i];
      to.values[position] = from.value(i);
    });
  }

  static void copy(Source from, Pairs to, Index count) {
    if (!kIndices) copy_unless_same(from.keys, to.keys, count);
    if (from.values) return copy_unless_same(from.values, to.values, count);
#pragma clang loop unroll(disable) interleave(disable)
    for (Index i = 0; i < count; ++i) to.values[i] = Value(i);
  }

  void sort_by_insertion(Source from, Pairs home, Index count) const {
    Bits held[kMostByInsertion];
    if (kIndices) home.keys = held;
    for (Index next = 0; next < count; ++next) {
      const Bits key = from.keys[next];
      const Value value = from.value(next);
      Index i = next;
      for (; i > 0 && order.code(key) < order.code(home.keys[i - 1]); --i) {
        home.keys[i] = home.keys[i - 1];
        home.values[i] = home.values[i - 1];
      }
      home.keys[i] = key;
      home.values[i] = value;
    }
  }

  [[gnu::noinline]] void sort_from_lowest(Source from, Pairs home, Pairs spare, Index count,
                                          Bits varying) const {
    Index counts[kDigits][kBuckets] = {};
    // Counting a shared byte would make each increment wait for the last.
    for_each_code(from.keys, 0, count, [&](Index, Bits code) {
#pragma unroll
      for (int digit = 0; digit < kDigits; ++digit) {
        if (u8(varying >> 8 * digit)) ++counts[digit][u8(code >> 8 * digit)];
      }
    });
    int passes = 0;
    for (int digit = 0; digit < kDigits; ++digit) passes += u8(varying >> 8 * digit) != 0;

    bool to_home = from.touches(spare) || (passes % 2 == 1 && !from.touches(home));
#pragma clang loop unroll(disable)
    for (int digit = 0; digit < kDigits; ++digit) {
      if (!u8(varying >> 8 * digit)) continue;
      Index start = 0;
      for (Index& bucket : counts[digit]) {
        const Index size = bucket;
        bucket = start;
        start += size;
      }
      const Pairs to = to_home ? home : spare;
      scatter(from, to, 0, count, 8 * digit, counts[digit]);
      from = to;
      to_home = !to_home;
    }
    copy(from, home, count);
  }

  // Moves the pairs into buckets, and notes where each starts.
  [[gnu::noinline]] void split(Source from, Pairs to, Index count, int shift, Team team,
                               Index* starts) const {
    auto* const next =
        static_cast<Index(*)[kBuckets]>(__builtin_alloca(team.parts * kBuckets * sizeof(Index)));
    team.divide(count, [&](Index part, Index begin, Index end) {
      Index counts[kBuckets] = {};
      for_each_code(from.keys, begin, end,
                    [&counts, shift](Index, Bits code) { ++counts[u8(code >> shift)]; });
      copy_unless_same(counts, next[part], kBuckets);
    });
    Index start = 0;
    for (int bucket = 0; bucket < kBuckets; ++bucket) {
      starts[bucket] = start;
#pragma clang loop unroll(disable)
      for (Index part = 0; part < team.parts; ++part) {
        const Index size = next[part][bucket];
        next[part][bucket] = start;
        start += size;
      }
    }
    starts[kBuckets] = count;
    team.divide(count, [&](Index part, Index begin, Index end) {
      scatter(from, to, begin, end, shift, next[part]);
    });
  }

  // Leaves the pairs sorted in `home`. They may start there, in `spare`, or elsewhere.
  [[gnu::noinline]] void sort(Source from, Pairs home, Pairs spare, Index count, Team team) const {
    if (count <= kMostByInsertion) return sort_by_insertion(from, home, count);
    const Bits varying = varying_bits(from.keys, count, team);
    if (varying == 0) return copy(from, home, count);
    if (count <= most_in_cache && team.parts == 1) {
      return sort_from_lowest(from, home, spare, count, varying);
    }

    const int shift = greater(bit_width(varying) - 8, 0);
    const bool last = Bits(varying >> shift << shift) == varying;
    const Pairs to = from.touches(spare) || (last && !from.touches(home)) ? home : spare;
    Index starts[kBuckets + 1];
    split(from, to, count, shift, team, starts);
    const auto sort_bucket = [&](Index bucket) {
      const Index start = starts[bucket];
      const Index size = starts[bucket + 1] - start;
      if (last) return copy(to + start, home + start, size);
      sort(to + start, home + start, spare + start, size,
           Team{team.host, ceil_div(team.parts * size, count)}.sized_for(size));
    };
    if (team.parts > 1) return team.host.parallel_for(kBuckets, sort_bucket);
    for (Index bucket = 0; bucket < kBuckets; ++bucket) sort_bucket(bucket);
  }
};

ACCY_KERNEL() {
  const RadixSort radix{order_of(args), args.most_in_cache};
  for_each_row(args, host, [&](const Row& row, Index worker) {
    if (finish_if_monotonic(row, args.length, radix.order, {host, args.parts})) return;
    const Index mine = worker * args.scratch_pitch;
    const Pairs home{kIndices ? nullptr : row.keys_out, row.values_out};
    const Pairs spare = Pairs{args.spare_keys, args.spare_values} + mine;
    radix.sort({row.keys, kIndices ? nullptr : row.values}, home, spare, args.length,
               {host, args.parts});
  });
}
