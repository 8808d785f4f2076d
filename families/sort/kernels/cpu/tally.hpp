// Sorts a long row that has few distinct keys by counting them, and gives up on any other.
//
// Each thread counts a part of the row in a small hash table. Those are added up in one more, whose
// keys are then put in order. Values or indices are scattered to their places, and the keys written
// out in runs. Nothing is written before all is counted, and at worst one pass is wasted.
#pragma once

#include "families/sort/kernels/cpu/rows.hpp"

using given::kTallyBytes;  // the scratch for each Tally

// Open addressing on the keys' bits. Free slots hold the first key, which is in its own slot and so
// matches no other key's.
struct alignas(64) Tally {
  static constexpr int kSlotBits = 10;
  static constexpr int kSlots = 1 << kSlotBits;
  // Quicksort is quick on equal keys too, unless positions make them differ.
  static constexpr int kMostKeys = kSlots / (kStable ? 4 : 8);
  static constexpr int kMostProbes = 16;
  // Up to so many keys, comparing with each is quicker than the table. A byte would not hold a
  // block's count.
  static constexpr int kMostCompared =
      sizeof(Bits) == 1 ? 0 : 4 * lesser(kVectorBytes, 32) / sizeof(Bits);
  static constexpr int kBlock = 8192 / sizeof(Bits);

  Index counts[kSlots];
  Bits keys[kSlots];
  u16 used[kMostKeys];
  int size;

  ACCY_FN static u64 home(Bits key) { return u64(key) * 0x9e3779b97f4a7c15 >> (64 - kSlotBits); }

  [[gnu::noinline]] void clear(Bits first) {
    constexpr int kStep = kLanes<Bits>;
    __builtin_memset(counts, 0, sizeof counts);
#pragma nounroll
    for (int i = 0; i < kSlots; i += kStep) store(keys + i, Vec<Bits, kStep>(first));
    size = 0;
  }

  // Fails if the table is too full.
  [[gnu::noinline]] bool add(Bits key, Index count) {
#pragma nounroll
    for (u64 probe = 0; probe < kMostProbes; ++probe) {
      const u64 slot = (home(key) + probe) % kSlots;
      if (counts[slot] == 0) {
        if (size == kMostKeys) return false;
        used[size++] = slot;
        keys[slot] = key;
      }
      if (keys[slot] != key) continue;
      counts[slot] += count;
      return true;
    }
    return false;
  }

  // Of a key that is there.
  ACCY_FN Index& count_of(Bits key) {
    u64 slot = home(key);
    while (__builtin_expect(keys[slot] != key, false)) slot = (slot + 1) % kSlots;
    return counts[slot];
  }

  ACCY_FN bool count_singly(const Bits* from, Index length) {
#pragma unroll 2
    for (Index i = 0; i < length; ++i) {
      const Bits key = from[i];
      const u64 slot = home(key);
      if (__builtin_expect(keys[slot] == key, true)) {
        ++counts[slot];
      } else if (!add(key, 1)) {
        return false;
      }
    }
    return true;
  }

  // Counts a block by comparing its vectors with each known key. Fails, having counted nothing, if
  // it has another key.
  [[gnu::noinline]] bool count_known(const Bits* block) {
    constexpr int kTogether = 4;
    using Lanes = Vec<Bits, kLanes<Bits>>;
    Index found[kMostCompared + kTogether];
#pragma nounroll
    for (int first = 0; first < size; first += kTogether) {
      Lanes known[kTogether];
      Lanes matches[kTogether] = {};
#pragma unroll
      for (int k = 0; k < kTogether; ++k) known[k] = keys[used[lesser(first + k, size - 1)]];
#pragma unroll 2
      for (int i = 0; i < kBlock; i += kLanes<Bits>) {
        const Lanes next = load<kLanes<Bits>>(block + i);
#pragma unroll
        for (int k = 0; k < kTogether; ++k) matches[k] -= Lanes(next == known[k]);
      }
#pragma unroll
      for (int k = 0; k < kTogether; ++k) found[first + k] = __builtin_reduce_add(matches[k]);
    }
    Index total = 0;
#pragma clang loop unroll(disable) vectorize(disable)
    for (int i = 0; i < size; ++i) total += found[i];
    if (total != kBlock) return false;
#pragma clang loop unroll(disable) vectorize(disable)
    for (int i = 0; i < size; ++i) counts[used[i]] += found[i];
    return true;
  }

  [[gnu::noinline]] bool count(const Bits* from, Index length) {
    clear(from[0]);
    add(from[0], 1);
#pragma nounroll
    for (Index i = 1, step = 255; i < length; i += step, step = kBlock) {
      step = lesser(step, length - i);
      if (step == kBlock && size <= kMostCompared && count_known(from + i)) continue;
      if (!count_singly(from + i, step)) return false;
    }
    return true;
  }

  // Puts `used` in the keys' order. Fails if keys of different bits are equal, as -0 and 0 are.
  ACCY_FN bool sort(Order order) {
#pragma nounroll
    for (int next = 1; next < size; ++next) {
      const Bits code = order.code(keys[used[next]]);
#pragma nounroll
      for (int i = next; i > 0; --i) {
        const Bits earlier = order.code(keys[used[i - 1]]);
        if (earlier == code) return false;
        if (earlier < code) break;
        swap(used[i - 1], used[i]);
      }
    }
    return true;
  }
};
static_assert(sizeof(Tally) <= kTallyBytes);

// `tallies` has room for one more than the team's parts.
[[gnu::noinline]] inline bool sort_by_tally(const Row& row, Index length, Order order,
                                            Team whole_team, Tally* tallies) {
  if (kValues && row.values == row.values_out) return false;
  // Counting is several times quicker than the sort that the team was chosen for.
  const Team team = whole_team.sized_for(length / 4);
  // So many keys nearly always hold a repeat if all of them fit in a table.
  constexpr int kSample = 48;
  Tally& total = tallies[team.parts];
  if (!total.count(row.keys, kSample) || total.size == kSample) return false;

  bool failed = false;
  team.divide(length, [&](Index part, Index begin, Index end) {
    if (tallies[part].count(row.keys + begin, end - begin)) return;
    __atomic_store_n(&failed, true, __ATOMIC_RELAXED);
  });
  if (failed) return false;
  total.clear(row.keys[0]);
  const auto for_each_count = [&](auto body) {
#pragma nounroll
    for (Tally* part = tallies; part != &total; ++part) {
#pragma nounroll
      for (int i = 0; i < part->size; ++i)
        body(part->keys[part->used[i]], part->counts[part->used[i]]);
    }
  };
  for_each_count([&](Bits key, Index count) { failed |= !total.add(key, count); });
  if (failed || !total.sort(order)) return false;

  // The total's counts become where each key's run ends, and the parts' where their share starts.
  Index position = 0;
#pragma nounroll
  for (int i = 0; i < total.size; ++i) {
    Index& count = total.counts[total.used[i]];
    position += count;
    count = kStable ? position - count : position;
  }
  if constexpr (kStable) {
    for_each_count([&](Bits key, Index& count) { count = (total.count_of(key) += count) - count; });
    team.divide(length, [=](Index part, Index begin, Index end) {
      const Row local = row;
#pragma nounroll
      for (Index i = begin; i < end; ++i) {
        const Value value = kIndices ? Value(i) : local.values[i];
        local.values_out[tallies[part].count_of(local.keys[i])++] = value;
      }
    });
  }
  if constexpr (!kIndices) {
    team.divide(length, [&total, out = row.keys_out](Index, Index begin, Index end) {
#pragma nounroll
      for (int i = 0; begin < end; ++i) {
        const Bits key = total.keys[total.used[i]];
        const Index stop = lesser(total.counts[total.used[i]], end);
        for_each_vector<kLanes<Bits>>(
            begin, stop, [=]<int N>(Width<N>, Index at) { store(out + at, Vec<Bits, N>(key)); });
        begin = greater(begin, stop);
      }
    });
  }
  return true;
}
