// The statuses of a decoupled look-back, for Scan and Compact. Acc and combine(a, b) are defined
// before it.
//
// Invariant: a status goes from empty to total to prefix, or straight to prefix, and takes each
//   state once. Every 64-bit word of it holds the state beside 32 bits of the value, so words that
//   agree on the state belong together, and relaxed accesses suffice.
#pragma once

#include "families/common/kernels/cuda_relaxed.cuh"
#include "families/scan/kernels/cuda_lanes.cuh"

enum State : u32 { kEmpty, kTotal, kPrefix };
constexpr int kStatusWords = sizeof(Acc) == 8 ? 2 : 1;
using AccBits = Unsigned<sizeof(Acc)>;

ACCY_FN void publish(u64* status, State state, Acc value) {
#pragma unroll
  for (int w = 0; w < kStatusWords; ++w) {
    store_relaxed(status + w, u64(state) << 32 | u32(u64(bit_cast<AccBits>(value)) >> 32 * w));
  }
}

// A status caught between two states counts as empty.
ACCY_FN State peek(const u64* status, Acc& value) {
  u64 words[kStatusWords];
#pragma unroll
  for (int w = 0; w < kStatusWords; ++w) words[w] = load_relaxed(status + w);
  const u64 last = words[kStatusWords - 1];
  value = bit_cast<Acc>(AccBits(last << 32 | u32(words[0])));
  return words[0] >> 32 == last >> 32 ? State(last >> 32) : kEmpty;
}

// The statuses of the 32 tiles before `end`, one in each lane, once none is empty.
struct Window {
  ACCY_FN Window(const u64* row_statuses, int end) {
    const int watched = end - kWarp + int(threadIdx.x % kWarp);
    State state = watched < 0 ? kTotal : kEmpty;
    while (true) {
      if (state == kEmpty) state = peek(row_statuses + Index(watched) * kStatusWords, value);
      if (!__any_sync(kAllLanes, state == kEmpty)) break;
      __nanosleep(40);
    }
    prefixes = __ballot_sync(kAllLanes, state == kPrefix);
  }

  Acc value{};
  u32 prefixes;  // the lanes that have one
};

// What precedes a tile that is not its row's first. A whole warp calls it. The row's first tile
// only ever publishes a prefix, which ends the search.
ACCY_FN Acc look_back(const u64* row_statuses, int tile) {
  const int lane = threadIdx.x % kWarp;
  Acc nearer{};
  for (int end = tile;; end -= kWarp) {
    const Window window(row_statuses, end);
    const int reach = lesser(lane, __clz(window.prefixes << (kWarp - 1 - lane)));
    const Acc all = __shfl_sync(kAllLanes, scan_within<kWarp>(window.value, reach), kWarp - 1);
    nearer = end == tile ? all : combine(all, nearer);
    if (window.prefixes != 0) return nearer;
  }
}

// The same, but it goes back to a prefix and then joins the totals after it one by one. Every
// prefix is made that way, so the bits are the same whichever it finds.
ACCY_FN Acc look_back_in_order(const u64* row_statuses, int tile) {
  Acc prefix{};
  bool found = false;
  for (int end = tile;; end += found ? kWarp : -kWarp) {
    const Window window(row_statuses, end);
    found |= window.prefixes != 0;
    if (!found) continue;
    const int last = kWarp - 1 - __clz(window.prefixes);
    if (last >= 0) prefix = __shfl_sync(kAllLanes, window.value, last);
#pragma unroll 8
    for (int lane = last + 1; lane < kWarp; ++lane) {
      prefix = combine(prefix, Acc(__shfl_sync(kAllLanes, window.value, lane)));
    }
    if (end == tile) return prefix;
  }
}
