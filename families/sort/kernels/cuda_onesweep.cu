// One pass of a radix sort that reads and writes each key once (Onesweep; Adinets and Merrill,
// 2022). A block claims a tile, orders it by one byte in shared memory, learns by decoupled
// look-back where each of its 256 buckets goes in the row, and writes them there.
//
// Status:   one word for each tile and bucket, holding a state and a count, so relaxed accesses
//           suffice. In a pass it goes from empty to the tile's own count to the bucket's end in
//           the row. A pass's "ended" is the next one's "empty", so statuses are cleared only once.
// Progress: tiles are claimed from a counter, and a block waits only on lower ones.
// Skipping: a row sits out passes on bytes that all its keys share. Those that run alternate
//           between the spare buffer and the output, and end in the output.
#include "families/sort/kernels/cuda_rank.cuh"

constexpr int kDigits = sizeof(Bits);
constexpr int kCountBits = 8 * sizeof(Count) - 2;

struct Shared {
  TileRanks ranks;
  Count shifts[kBuckets];  // from a bucket's place in the ordered tile to its place in the row
  Count warp_totals[kBuckets / kWarp];
  Value values[kStable ? kTile : 1];
  Bits keys[kTile];
  u32 claimed;
};
static_assert(sizeof(Shared) <= kSharedBytes);

ACCY_FN void store_relaxed(u32* to, u32 word) {
  asm volatile("st.relaxed.gpu.global.u32 [%0], %1;" ::"l"(to), "r"(word) : "memory");
}
ACCY_FN void store_relaxed(u64* to, u64 word) {
  asm volatile("st.relaxed.gpu.global.u64 [%0], %1;" ::"l"(to), "l"(word) : "memory");
}
ACCY_FN u32 load_relaxed(const u32* from) {
  u32 word;
  asm volatile("ld.relaxed.gpu.global.u32 %0, [%1];" : "=r"(word) : "l"(from) : "memory");
  return word;
}
ACCY_FN u64 load_relaxed(const u64* from) {
  u64 word;
  asm volatile("ld.relaxed.gpu.global.u64 %0, [%1];" : "=l"(word) : "l"(from) : "memory");
  return word;
}

// One bucket's status in one tile.
struct Status {
  enum State : u32 { empty, counted, ended };

  Count* word;
  u32 empty_tag;

  ACCY_FN void publish(State state, Count count) const {
    store_relaxed(word, Count(empty_tag + state) << kCountBits | count);
  }

  // Where the bucket ends after all earlier tiles. The row's first tile is never just `counted`.
  ACCY_FN Count look_back() const {
    Count sum = 0;
    for (const Count* earlier = word - kBuckets;;) {
      const Count seen = load_relaxed(earlier);
      const u32 state = (u32(seen >> kCountBits) - empty_tag) % 4;
      if (state == empty) continue;
      sum += seen & ((Count(1) << kCountBits) - 1);
      if (state == ended) return sum;
      earlier -= kBuckets;
    }
  }
};

// The bytes that a row is sorted by. Their number is made even, so that the first pass writes to
// the spare buffer, and the output may be the input.
ACCY_FN u32 digits_to_sort(u32 varying) {
  if (kDigits == 1) return 1;
  if (varying == 0) return 3;
  return __popc(varying) % 2 == 0 ? varying : varying | (varying + 1);
}

ACCY_KERNEL(kThreads, kBlocksPerUnit) {
  Shared& shared = *dynamic_shared<Shared>();
  if (threadIdx.x == 0) shared.claimed = atomicAdd(args.claims + args.digit, 1u);
  shared.ranks.start();
  __syncthreads();
  const u32 claimed = shared.claimed;
  const u32 row_number = claimed / u32(args.tiles_per_row);
  const u32 tile = claimed % u32(args.tiles_per_row);

  const int digit = int(args.digit);
  const u32 digits = digits_to_sort(args.varying_digits[row_number]);
  if ((digits >> digit & 1) == 0) return;
  const int passes_before = __popc(digits & ((1u << digit) - 1));
  const int passes_after = __popc(digits >> digit) - 1;

  const Row row = row_at(args, row_number);
  Bits* const spare_keys = args.spare_keys + row_number * args.length;
  Value* const spare_values = args.spare_values + row_number * args.length;
  const bool to_output = passes_after % 2 == 0;
  const Index begin = Index(tile) * kTile;
  const int length = int(lesser<Index>(kTile, args.length - begin));
  const int first = threadIdx.x / kWarp * kWarp * kItems + threadIdx.x % kWarp;
  const Order order = order_of(args);
  const int shift = 8 * digit;

  const Bits* const keys_in = (passes_before == 0 ? row.keys
                               : to_output        ? spare_keys
                                                  : row.keys_out) +
                              begin + first;
  Bits keys[kItems];
#pragma unroll
  for (int i = 0; i < kItems; ++i) keys[i] = first + i * kWarp < length ? keys_in[i * kWarp] : 0;
  TileRanks::Ticket tickets[kItems];
#pragma unroll
  for (int i = 0; i < kItems; ++i) {
    const bool present = first + i * kWarp < length;
    tickets[i] = shared.ranks.count(present ? digit_of(order, keys[i], shift) : kLastDigit);
  }

  // From here each of the first threads looks after a bucket. Only a row's last tile counts places
  // beyond the end, and nobody looks back at that one.
  const bool has_bucket = threadIdx.x < kBuckets;
  const Status status{args.statuses + Index(claimed) * kBuckets + threadIdx.x,
                      u32(passes_before) * Status::ended};
  const u32 total = shared.ranks.total();
  if (has_bucket && tile > 0) status.publish(Status::counted, total);
  const u32 start_in_tile = shared.ranks.scan(total);

  u32 places[kItems];
#pragma unroll
  for (int i = 0; i < kItems; ++i) {
    places[i] = shared.ranks.place(tickets[i]);
    shared.keys[places[i]] = keys[i];
  }
  if constexpr (kStable) {
    const Value* const values_in = (passes_before == 0 ? row.values
                                    : to_output        ? spare_values
                                                       : row.values_out) +
                                   begin + first;
    const bool fresh = kIndices && passes_before == 0;
    Value values[kItems];
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      const int position = first + i * kWarp;
      values[i] = !fresh && position < length ? values_in[i * kWarp] : Value(begin + position);
    }
#pragma unroll
    for (int i = 0; i < kItems; ++i) shared.values[places[i]] = values[i];
  }

  Count start_in_row = 0;
  if (tile == 0) {
    const Count* const histogram =
        args.histograms + (Index(row_number) * kDigits + digit) * kBuckets;
    start_in_row = scan_buckets(has_bucket ? histogram[threadIdx.x] : 0, shared.warp_totals);
  } else if (has_bucket) {
    start_in_row = status.look_back();
  }
  if (has_bucket) {
    status.publish(Status::ended, start_in_row + total);
    shared.shifts[threadIdx.x] = start_in_row - start_in_tile;
  }
  __syncthreads();

  Bits* const keys_out = to_output ? row.keys_out : spare_keys;
  Value* const values_out = to_output ? row.values_out : spare_values;
#pragma unroll
  for (int i = 0; i < kItems; ++i) {
    const int place = threadIdx.x + i * kThreads;
    if (place >= length) continue;
    const Bits key = shared.keys[place];
    const Count position = shared.shifts[digit_of(order, key, shift)] + place;
    if (!kIndices || passes_after > 0) keys_out[position] = key;
    if (kStable) values_out[position] = shared.values[place];
  }
}
