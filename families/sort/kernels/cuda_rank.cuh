// The step that the radix sorts share: a block finds where each key of a tile goes when the tile is
// ordered stably by one byte of the codes. The host defines kThreads (at least 256) and kItems.
//
// Each warp holds a stretch of the tile, item i of its lanes being 32 neighbours. It counts its own
// digits, item by item; ballots tell a lane which others have its digit. A scan over digits, then
// warps, turns those counts into starts.
//
// Places beyond a row's end hold Order::last_key. They are last in the tile, so they stay last.
#pragma once

#include "families/sort/kernels/order.hpp"

constexpr int kBuckets = 256;
constexpr int kWarps = kThreads / kWarp;
constexpr int kTile = kThreads * kItems;

ACCY_FN u32 digit_of(Order order, Bits key, int shift) {
  return u32(order.code(key) >> shift) % kBuckets;
}

// The sum of `value` over lower threads, for the first kBuckets threads. All threads call it, and
// a barrier must pass before `warp_totals` is used again.
template <class T>
ACCY_FN T scan_buckets(T value, T (&warp_totals)[kBuckets / kWarp]) {
  const int lane = threadIdx.x % kWarp;
  const int warp = threadIdx.x / kWarp;
  T sum = value;
#pragma unroll
  for (int distance = 1; distance < kWarp; distance *= 2) {
    const T lower = __shfl_up_sync(kAllLanes, sum, distance);
    if (lane >= distance) sum += lower;
  }
  if (lane == kWarp - 1 && threadIdx.x < kBuckets) warp_totals[warp] = sum;
  __syncthreads();
#pragma unroll
  for (int other = 0; other < kBuckets / kWarp - 1; ++other) {
    if (other < warp) sum += warp_totals[other];
  }
  return sum - value;
}

// The lanes whose digit is this lane's. The match instruction takes longer the more digits differ,
// and C++ compiles to twice as many instructions as this.
ACCY_FN u32 lanes_with(u32 digit) {
  u32 peers = kAllLanes;
#pragma unroll
  for (u32 bit = 1; bit < kBuckets; bit *= 2) {
    u32 agreeing;
    asm volatile(
        "{\n"
        ".reg .pred is_set;\n"
        "and.b32 %0, %1, %2;\n"
        "setp.ne.u32 is_set, %0, 0;\n"
        "vote.sync.ballot.b32 %0, is_set, 0xffffffff;\n"
        "@!is_set not.b32 %0, %0;\n"
        "}"
        : "=r"(agreeing)
        : "r"(digit), "r"(bit));
    peers &= agreeing;
  }
  return peers;
}

// In shared memory. Call start, count for each item in order, total, and scan; then `place`
// answers.
struct TileRanks {
  u32 counts[kWarps][kBuckets];
  u32 warp_totals[kBuckets / kWarp];

  // A key's digit, and how many keys of its warp with that digit come before it, in one register.
  struct Ticket {
    u32 packed;
  };

  ACCY_FN u32* mine() { return counts[threadIdx.x / kWarp]; }

  ACCY_FN void start() {
#pragma unroll
    for (int i = 0; i < kBuckets; i += kWarp) mine()[i + threadIdx.x % kWarp] = 0;
  }

  // `has_met` says that the warp has passed a barrier since its last call.
  ACCY_FN Ticket count(u32 digit, bool has_met = false) {
    const u32 peers = lanes_with(digit);
    if (!has_met) __syncwarp();
    const u32 lower = peers & ((1u << threadIdx.x % kWarp) - 1);
    const u32 earlier = mine()[digit];
    __syncwarp();
    if (lower == 0) mine()[digit] = earlier + __popc(peers);
    return {__byte_perm(digit, earlier + __popc(lower), 0x5410)};
  }

  // How many keys have this thread's number as their digit.
  ACCY_FN u32 total() {
    __syncthreads();
    u32 sum = 0;
    if (threadIdx.x < kBuckets) {
#pragma unroll
      for (int warp = 0; warp < kWarps; ++warp) sum += counts[warp][threadIdx.x];
    }
    return sum;
  }

  // Where those keys start in the ordered tile.
  ACCY_FN u32 scan(u32 total) {
    const u32 start = scan_buckets(total, warp_totals);
    if (threadIdx.x < kBuckets) {
      u32 next = start;
#pragma unroll
      for (int warp = 0; warp < kWarps; ++warp) {
        const u32 count = counts[warp][threadIdx.x];
        counts[warp][threadIdx.x] = next;
        next += count;
      }
    }
    __syncthreads();
    return start;
  }

  ACCY_FN u32 place(Ticket ticket) {
    return mine()[ticket.packed & 0xffff] + (ticket.packed >> 16);
  }
};
