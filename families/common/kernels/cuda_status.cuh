// The statuses of a decoupled look-back (Merrill and Garland, 2016). A tile publishes its own total
// and then its prefix, the total up to its end, so that later tiles can find what precedes them.
//
// Invariant: a status goes from empty to total to prefix, or straight to prefix, and takes each
//   state once. Every 64-bit word of it holds the state beside 32 bits of the value, so words that
//   agree on the state belong together, and relaxed accesses suffice.
#pragma once

#include "families/common/kernels/cuda_lane_scan.cuh"
#include "families/common/kernels/cuda_relaxed.cuh"

enum State : u32 { kEmpty, kTotal, kPrefix };

// A status holds a Carry, whose high half only a floating sum needs.
using Status = Carry<Partial>;
using StatusValue = If<kFloatSum, Status, Partial>;
constexpr int kStatusWords = (sizeof(StatusValue) + 3) / 4;
using StatusBits =
    Pack<Unsigned<(sizeof(StatusValue) < 4 ? sizeof(StatusValue) : 4)>, kStatusWords>;

ACCY_FN void publish(u64* status, State state, Status value) {
  StatusBits bits;
  memcpy(&bits, &value, sizeof(bits));
#pragma unroll
  for (int w = 0; w < kStatusWords; ++w) store_relaxed(status + w, u64(state) << 32 | bits[w]);
}

// A status caught between two states counts as empty.
ACCY_FN State peek(const u64* status, Status& value) {
  StatusBits bits;
  u32 state = kEmpty;
#pragma unroll
  for (int w = 0; w < kStatusWords; ++w) {
    const u64 word = load_relaxed(status + w);
    bits[w] = word;
    state = w == 0 || state == word >> 32 ? u32(word >> 32) : kEmpty;
  }
  memcpy(&value, &bits, sizeof(bits));
  return State(state);
}

// A row's statuses, as a whole warp reads them.
struct RowStatuses {
  const u64* first;
  u32 backoff_ns;  // between two polls
};

// The statuses of the 32 tiles from `begin`, one in each lane, once none is empty. Those outside
// [0, end) are not read.
struct Window {
  ACCY_FN Window(RowStatuses row, int begin, int end) {
    const int watched = begin + int(threadIdx.x % kWarp);
    State state = u32(watched) >= u32(end) ? kTotal : kEmpty;
    while (true) {
      if (state == kEmpty) state = peek(row.first + Index(watched) * kStatusWords, value);
      if (!__any_sync(kAllLanes, state == kEmpty)) break;
      __nanosleep(row.backoff_ns);
    }
    prefixes = __ballot_sync(kAllLanes, state == kPrefix);
  }

  Status value{};
  u32 prefixes;  // the lanes that have one
};

// What precedes a tile that is not its row's first, for an operator that is exact in any grouping.
// The row's first tile only ever publishes a prefix, which ends the search.
ACCY_FN Status look_back(RowStatuses row, int tile) {
  const int lane = threadIdx.x % kWarp;
  Partial nearer{};
  for (int end = tile;; end -= kWarp) {
    const Window window(row, end - kWarp, end);
    const int reach = lesser(lane, __clz(window.prefixes << (kWarp - 1 - lane)));
    const Partial all = shuffle(scan_within<kWarp>(window.value.low, reach), kWarp - 1);
    nearer = end == tile ? all : combine(all, nearer);
    if (window.prefixes != 0) return Status::of(nearer);
  }
}

// The same for any operator. It goes back to a prefix, joins the totals after it one by one, and
// settles at each multiple of 32 tiles. Every prefix is made that way, so the bits are the same
// whichever it finds.
ACCY_FN Status look_back_in_order(RowStatuses row, int tile) {
  static_assert(kChain == kWarp);
  Status prefix{};
  bool found = false;
  for (int begin = (tile - 1) & -kWarp;; begin += found ? kWarp : -kWarp) {
    const Window window(row, begin, tile);
    found |= window.prefixes != 0;
    if (!found) continue;
    const int last = kWarp - 1 - __clz(window.prefixes);
    if (last >= 0) {
      prefix.low = shuffle(window.value.low, last);
      if constexpr (kFloatSum) prefix.high = shuffle(window.value.high, last);
    }
    const int count = lesser(tile - begin, kWarp);
#pragma unroll(kFloatProduct ? 1 : 8)
    for (int lane = last + 1; lane < count; ++lane) {
      prefix = prefix.then(shuffle(window.value.low, lane));
    }
    if (count == kWarp) prefix = prefix.settled();
    if (begin + count == tile) return prefix;
  }
}
