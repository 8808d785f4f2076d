// One pass of a radix sort that reads and writes each key once (Onesweep; Adinets and Merrill,
// 2022). A block claims a tile, orders it by byte `args.digit` in shared memory, learns by
// decoupled look-back where each of its 256 buckets goes in the row, and writes them there.
//
// Status:   one word for each tile and bucket, holding a state and a count, so relaxed accesses
//           suffice. In a pass it goes from empty to the tile's own count to the bucket's end in
//           the row. A pass's "ended" is the next one's "empty", so statuses are cleared only once.
// Progress: tiles are claimed from a counter, and a block waits only on lower ones.
// Skipping: a row sits out passes on bytes that all its keys share. Those that run alternate
//           between the spare buffer and the output, and end in the output.
// Indices:  with kNarrowed, 8-byte ones travel as 4 bytes, the type Carried. Until the last pass
//           the output has room for the keys instead, and they go to `home_values`.
#include "families/common/kernels/cuda_relaxed.cuh"
#include "families/sort/kernels/cuda/rank.cuh"

using given::Carried;                              // a value or index between passes
using given::Count;                                // u32, or u64 for longer rows
using given::kSharedBytes, given::kBlocksPerUnit;  // of a block, and its launch bound

constexpr int kDigits = sizeof(Bits);
constexpr int kCountBits = 8 * sizeof(Count) - 2;
constexpr bool kNarrowed = !kSame<Carried, Value>;

// A claimed tile. One thread works it out, and it stays in shared memory to spare registers.
struct Job {
  const Bits* keys_in;       // from the tile's start
  const Carried* values_in;  // likewise; null if the values are the positions
  Bits* keys_out;            // from the row's start; null if nobody needs them
  Carried* values_out;       // or Value*, if nobody needs the keys
  const Count* histogram;    // the row's, for its first tile; else null
  Count* statuses;           // the tile's
  Index begin;
  int length;     // 0 if the row sits this pass out
  u32 empty_tag;  // the state bits of a status not yet written in this pass
};

struct Shared {
  Job job;
  TileRanks ranks;
  Count shifts[kBuckets];  // from a bucket's place in the ordered tile to its place in the row
  Count warp_totals[kBuckets / kWarp];
  Carried values[kStable ? kTile : 1];
  Bits keys[kTile];
};
static_assert(sizeof(Shared) <= kSharedBytes);

// One bucket's status in one tile.
struct Status {
  enum State : u32 { empty, counted, ended };

  Count* word;
  u32 empty_tag;

  ACCY_FN void publish(State state, Count count) const {
    store_relaxed(word, Count(empty_tag + state) << kCountBits | count);
  }

  // Where the bucket ends after all earlier tiles. The row's first tile is never just `counted`.
  // If the nearest tile has not ended, many are under way, so several are read in one trip.
  ACCY_FN Count look_back(int earlier_tiles) const {
    constexpr int kBatch = 4;
    Count sum = 0;
    const Count* nearest = word - kBuckets;
    for (int batch = 1;; batch = lesser(kBatch, earlier_tiles)) {
      Count seen[kBatch];
#pragma unroll
      for (int i = 0; i < kBatch; ++i) {
        seen[i] = i < batch ? load_relaxed(nearest - i * kBuckets) : Count(empty_tag) << kCountBits;
      }
#pragma unroll
      for (const Count status : seen) {
        const u32 state = (u32(status >> kCountBits) - empty_tag) % 4;
        if (state == empty) break;
        sum += status & ((Count(1) << kCountBits) - 1);
        if (state == ended) return sum;
        nearest -= kBuckets;
        --earlier_tiles;
      }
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

struct Buffers {
  Bits* keys;
  Carried* values;
};

ACCY_FN Job claim_tile(const Args& args) {
  const int digit = int(args.digit);
  const u32 claimed = atomicAdd(args.claims + digit, 1u);
  const u32 row_number = claimed / u32(args.tiles_per_row);
  const Index begin = Index(claimed % u32(args.tiles_per_row)) * kTile;
  const u32 digits = digits_to_sort(args.varying_digits[row_number]);
  const int passes_before = __popc(digits & ((1u << digit) - 1));
  const int passes_after = __popc(digits >> digit) - 1;

  const Row row = row_at(args, args.first_row + row_number);
  const Index offset = row_number * args.length;
  Carried* const final_values = reinterpret_cast<Carried*>(row.values_out);
  const Buffers spare{args.spare_keys + offset, args.spare_values + offset};
  const Buffers home{kNarrowed  ? reinterpret_cast<Bits*>(row.values_out)
                     : kIndices ? args.home_keys + offset
                                : row.keys_out,
                     kNarrowed ? args.home_values + offset : final_values};
  const bool goes_home = passes_after % 2 == 0;
  const Buffers from = goes_home ? spare : home;
  const Buffers to = passes_after == 0 && kIndices ? Buffers{nullptr, final_values}
                     : goes_home                   ? home
                                                   : spare;
  const Carried* const first_values =
      kIndices ? nullptr : reinterpret_cast<const Carried*>(row.values) + begin;
  const Count* const histogram = args.histograms + (Index(row_number) * kDigits + digit) * kBuckets;
  return {.keys_in = (passes_before == 0 ? row.keys : from.keys) + begin,
          .values_in = passes_before == 0 ? first_values : from.values + begin,
          .keys_out = to.keys,
          .values_out = to.values,
          .histogram = begin == 0 ? histogram : nullptr,
          .statuses = args.statuses + Index(claimed) * kBuckets,
          .begin = begin,
          .length = digits >> digit & 1 ? int(lesser<Index>(kTile, args.length - begin)) : 0,
          .empty_tag = u32(passes_before) * Status::ended};
}

// The compiler cannot tell where a pointer that it read from memory leads.
template <class T>
ACCY_FN T* global(T* pointer) {
  __builtin_assume(__isGlobal(pointer));
  return pointer;
}

template <class T>
ACCY_FN void load_items(const T* tile, int first, int length, T padding, T (&items)[kItems]) {
  const T* const mine = global(tile) + first;
  if (length == kTile) {
#pragma unroll
    for (int i = 0; i < kItems; ++i) items[i] = mine[i * kWarp];
  } else {
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      items[i] = i * kWarp < length - first ? mine[i * kWarp] : padding;
    }
  }
}

ACCY_KERNEL(kThreads, kBlocksPerUnit) {
  Shared& shared = *dynamic_shared<Shared>();
  if (threadIdx.x == 0) shared.job = claim_tile(args);
  shared.ranks.start();
  __syncthreads();
  const Job& job = shared.job;
  if (job.length == 0) return;

  const Order order = order_of(args);
  const int shift = 8 * int(args.digit);
  const int first = threadIdx.x / kWarp * kWarp * kItems + threadIdx.x % kWarp;
  Bits keys[kItems];
  load_items(job.keys_in, first, job.length, order.last_key(), keys);
  TileRanks::Ticket tickets[kItems];
#pragma unroll
  for (int i = 0; i < kItems; ++i) {
    tickets[i] = shared.ranks.count(digit_of(order, keys[i], shift), i == 0);
  }

  // From here each of the first threads looks after a bucket. Only a row's last tile counts places
  // beyond the end, and nobody looks back at that one.
  const bool has_bucket = threadIdx.x < kBuckets;
  const auto status = [&] { return Status{job.statuses + threadIdx.x, job.empty_tag}; };
  const u32 total = shared.ranks.total();
  if (has_bucket && !job.histogram) status().publish(Status::counted, total);
  const u32 start_in_tile = shared.ranks.scan(total);

  // In one loop, each look-up would wait for the store before it.
  u32 places[kItems];
#pragma unroll
  for (int i = 0; i < kItems; ++i) places[i] = shared.ranks.place(tickets[i]);
#pragma unroll
  for (int i = 0; i < kItems; ++i) shared.keys[places[i]] = keys[i];
  if (kIndices && !job.values_in) {
    const Carried position = Carried(job.begin + first);
#pragma unroll
    for (int i = 0; i < kItems; ++i) shared.values[places[i]] = position + i * kWarp;
  } else if (kStable) {
    Carried values[kItems];
    load_items(job.values_in, first, job.length, Carried(0), values);
#pragma unroll
    for (int i = 0; i < kItems; ++i) shared.values[places[i]] = values[i];
  }

  Count start_in_row = 0;
  if (job.histogram) {
    const Count count = has_bucket ? global(job.histogram)[threadIdx.x] : 0;
    start_in_row = scan_buckets(count, shared.warp_totals);
  } else if (has_bucket) {
    start_in_row = status().look_back(int(job.begin / kTile));
  }
  if (has_bucket) {
    status().publish(Status::ended, start_in_row + total);
    shared.shifts[threadIdx.x] = start_in_row - start_in_tile;
  }
  __syncthreads();

  const auto write = [&, keys_out = job.keys_out, values_out = job.values_out](int place) {
    const Bits key = shared.keys[place];
    const Count position = shared.shifts[digit_of(order, key, shift)] + place;
    if (!kIndices || keys_out) global(keys_out)[position] = key;
    if (kNarrowed && !keys_out) {
      global(reinterpret_cast<Value*>(values_out))[position] = shared.values[place];
    } else if (kStable) {
      global(values_out)[position] = shared.values[place];
    }
  };
  if (job.length == kTile) {
#pragma unroll
    for (int i = 0; i < kItems; ++i) write(threadIdx.x + i * kThreads);
  } else {
#pragma unroll 1
    for (int place = threadIdx.x; place < job.length; place += kThreads) write(place);
  }
}
