// Scans in one pass, by decoupled look-back (Merrill and Garland, 2016). A block claims a tile and
// publishes its total. It joins the totals of earlier tiles, nearest first, until it meets a
// finished prefix; then it publishes its own prefix and writes its results.
//
// Invariant: a status goes from empty to total to prefix, or straight to prefix, and takes each
//   state once. Every 64-bit word of it holds the state beside 32 bits of the value, so words that
//   agree on the state belong together, and relaxed accesses suffice.
// Progress:  tiles are claimed from a counter, so a block waits only for blocks that have started.
// Needs:     the counter and the statuses cleared; one block for each tile.
// Limits:    floating-point totals can differ between runs, because the look-back's depth does.
#include "families/scan/kernels/cuda_block.cuh"

enum State : u32 { kEmpty, kTotal, kPrefix };
constexpr int kStatusWords = sizeof(Acc) == 8 ? 2 : 1;
using AccBits = Unsigned<sizeof(Acc)>;

ACCY_FN void publish(u64* status, State state, Acc value) {
#pragma unroll
  for (int w = 0; w < kStatusWords; ++w) {
    const u64 word = u64(state) << 32 | u32(u64(bit_cast<AccBits>(value)) >> 32 * w);
    asm volatile("st.relaxed.gpu.global.u64 [%0], %1;" ::"l"(__cvta_generic_to_global(status + w)),
                 "l"(word)
                 : "memory");
  }
}

// A status caught between two states counts as empty.
ACCY_FN State peek(const u64* status, Acc& value) {
  u64 words[kStatusWords];
#pragma unroll
  for (int w = 0; w < kStatusWords; ++w) {
    asm volatile("ld.relaxed.gpu.global.u64 %0, [%1];"
                 : "=l"(words[w])
                 : "l"(__cvta_generic_to_global(status + w))
                 : "memory");
  }
  const u64 last = words[kStatusWords - 1];
  value = bit_cast<Acc>(AccBits(last << 32 | u32(words[0])));
  return words[0] >> 32 == last >> 32 ? State(last >> 32) : kEmpty;
}

// What precedes a tile that is not its row's first. The warp reads 32 statuses at a time, the
// nearest in its last lane. The row's first tile only ever publishes a prefix, which ends the
// search.
ACCY_FN Acc look_back(const u64* row_statuses, int tile) {
  const int lane = threadIdx.x % kWarp;
  Acc nearer{};
  for (int end = tile;; end -= kWarp) {
    const int watched = end - kWarp + lane;
    Acc value{};
    State state = watched < 0 ? kTotal : kEmpty;
    while (true) {
      if (state == kEmpty) state = peek(row_statuses + Index(watched) * kStatusWords, value);
      if (!__any_sync(kAllLanes, state == kEmpty)) break;
      __nanosleep(40);
    }
    const u32 prefixes = __ballot_sync(kAllLanes, state == kPrefix);
    const int reach = lesser(lane, __clz(prefixes << (kWarp - 1 - lane)));
    const Acc window = __shfl_sync(kAllLanes, scan_within<kWarp>(value, reach), kWarp - 1);
    nearer = end == tile ? window : combine(window, nearer);
    if (prefixes != 0) return nearer;
  }
}

ACCY_KERNEL(kThreads) {
  __shared__ u32 ticket;
  if (threadIdx.x == 0) ticket = atomicAdd(args.tickets, 1U);
  __syncthreads();
  const u32 row = ticket / u32(args.tiles_per_row);
  const u32 tile = ticket % u32(args.tiles_per_row);
  u64* const row_statuses = args.statuses + row * args.tiles_per_row * kStatusWords;
  u64* const status = row_statuses + Index(tile) * kStatusWords;

  scan_block_tile<true>(args, row_at(args, row), Index(tile) * kBlockElements, [&](Total total) {
    // Nothing before a restart matters to later tiles.
    const bool finished = tile == 0 || (kSegmented && total.restarts != 0);
    if (threadIdx.x == 0) publish(status, finished ? kPrefix : kTotal, total.value);
    if (tile == 0) return Prefix{};
    const Acc before = look_back(row_statuses, tile);
    if (threadIdx.x == 0 && !finished) publish(status, kPrefix, combine(before, total.value));
    return Prefix{{before, 0}, false};
  });
}
