// The step that the radix sorts share: a block finds where each key of a tile goes when the tile is
// ordered stably by one byte of the codes.
//
// Each warp holds a stretch of the tile, item i of its lanes being 32 neighbours. It counts its own
// digits, item by item; ballots tell a lane which others have its digit. A scan over digits, then
// warps, turns those counts into starts.
//
// Places beyond a row's end hold Order::last_key. They are last in the tile, so they stay last.
#pragma once

#include "families/sort/kernels/order.hpp"

using given::kItems;    // the keys of a thread
using given::kThreads;  // of a block; at least 256

constexpr int kBuckets = 256;
constexpr int kWarps = kThreads / kWarp;
constexpr int kTile = kThreads * kItems;

ACCY_FN u32 digit_of(Order order, Bits key, int shift) {
  if constexpr (sizeof(Bits) == 8) return u32(order.code(key) >> shift) % kBuckets;
  return __byte_perm(u32(order.code(key)), 0, 0x4440 + shift / 8);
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

// The lanes that agree with this one on a bit of the digit. C++ compiles to twice as many
// instructions as this.
ACCY_FN u32 lanes_agreeing(u32 digit, u32 bit) {
  u32 lanes;
  asm volatile(
      "{\n"
      ".reg .pred is_set;\n"
      "and.b32 %0, %1, %2;\n"
      "setp.ne.u32 is_set, %0, 0;\n"
      "vote.sync.ballot.b32 %0, is_set, 0xffffffff;\n"
      "@!is_set not.b32 %0, %0;\n"
      "}"
      : "=r"(lanes)
      : "r"(digit), "r"(bit));
  return lanes;
}

// The lanes whose digit is this lane's. The match instruction takes longer the more digits differ.
ACCY_FN u32 lanes_with(u32 digit) {
  u32 peers = kAllLanes;
#pragma unroll
  for (u32 bit = 1; bit < kBuckets; bit *= 4) {
    const u32 first = lanes_agreeing(digit, bit);
    const u32 second = lanes_agreeing(digit, 2 * bit);
    // The and of all three, which the assembler would leave as two instructions.
    asm("lop3.b32 %0, %0, %1, %2, 0x80;" : "+r"(peers) : "r"(first), "r"(second));
  }
  return peers;
}

// In shared memory. Call start, count for each item in order, total, and scan; then `place`
// answers.
struct TileRanks {
  // What a key takes from its digit's counter: the count so far in the high half, and the counter's
  // own byte offset in the low one. That is all that a key must remember, in one register.
  using Ticket = u32;
  static constexpr int kCountShift = 16;

  // For each warp and digit. The scan replaces each by where its keys start.
  u32 counters[kWarps][kBuckets];
  u32 warp_totals[kBuckets / kWarp];
  static_assert(sizeof(counters) <= 1 << kCountShift && kItems * kWarp < 1 << kCountShift);

  ACCY_FN static u32 offset_of(u32 digit) {
    return threadIdx.x / kWarp * u32(sizeof(counters[0])) + digit * u32(sizeof(u32));
  }
  ACCY_FN u32& at(u32 offset) {
    return *reinterpret_cast<u32*>(reinterpret_cast<u8*>(counters) + offset);
  }

  ACCY_FN void start() {
#pragma unroll
    for (int i = 0; i < kBuckets; i += kWarp) {
      const u32 offset = offset_of(i + threadIdx.x % kWarp);
      at(offset) = offset;
    }
  }

  // `synced` says that the warp has passed a barrier since its last call.
  ACCY_FN Ticket count(u32 digit, bool synced = false) {
    const u32 peers = lanes_with(digit);
    if (!synced) __syncwarp();
    const u32 so_far = peers & ((2u << threadIdx.x % kWarp) - 1);
    u32& counter = at(offset_of(digit));
    const Ticket ticket = counter + (__popc(so_far) << kCountShift);
    __syncwarp();
    if (so_far == peers) counter = ticket;
    return ticket;
  }

  // How many keys have this thread's number as their digit.
  ACCY_FN u32 total() {
    __syncthreads();
    u32 sum = 0;
    if (threadIdx.x < kBuckets) {
#pragma unroll
      for (int warp = 0; warp < kWarps; ++warp) sum += counters[warp][threadIdx.x] >> kCountShift;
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
        const u32 count = counters[warp][threadIdx.x] >> kCountShift;
        counters[warp][threadIdx.x] = next;
        next += count;
      }
    }
    __syncthreads();
    return start;
  }

  ACCY_FN u32 place(Ticket ticket) {
    return at(ticket % (1 << kCountShift)) + (ticket >> kCountShift) - 1;
  }
};
