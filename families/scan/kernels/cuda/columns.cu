// Neighbouring threads take neighbouring rows, which coalesces when the scan runs along an outer
// axis. Each takes kWidth rows at once, by one aligned access, and a block has a strip of kAcross
// such packs. So that few rows still keep memory busy, kSlices threads share each pack: in one tile
// they take kItems consecutive positions apiece, and a thread for each row joins their totals. A
// thread writes only what it has read, so out may be x.
//
// A block goes through its strip tile after tile; or with kLookBack it claims one tile from a
// counter, and each row has a status in it, as in lookback.cu.
//
// The levels of a floating sum are a slice's elements, the slices, and the tiles under a Carry.
// With one slice, any row is joined strictly in order.
#include "families/common/kernels/cuda_status.cuh"
#include "families/scan/kernels/cuda/items.cuh"

using given::kInOrder;                // whether earlier tiles are always joined first to last
using given::kLookBack;               // whether a block takes one tile, or a whole strip
using given::kSharedHeads;            // whether neighbouring rows have the same heads
using given::kSlices, given::kItems;  // the threads that share a pack, and the positions of each
using given::kWidth, given::kAcross;  // the rows of a pack, and the packs of a strip

constexpr int kStripRows = kAcross * kWidth;
constexpr int kTileLength = kSlices * kItems;
constexpr u32 kAllRows = (1 << kWidth) - 1;
static_assert(kSlices == 1 || kSlices >= kWidth);

using Totals = Pack<Partial, kWidth>;
constexpr int kDepth = kSlices == 1 ? 1 : 3;
using Scanners = Scanner<kDepth>[kWidth];

// One thread's part of a tile. Bit j of a mask stands for row j of the pack.
class Slice {
 public:
  ACCY_FN Slice(const Args& args, const Row& row, Index length, Index first)
      : first_(first), count_(remaining(length, first, kItems)) {
    const In* x = row.x + first * args.x_step;
    const u8* heads = row.heads + first * args.heads_step;
#pragma unroll
    for (int i = 0; i < kItems; ++i, x += args.x_step, heads += args.heads_step) {
      items_[i] = i < count_ ? Packed<In, kWidth>::load(x) : Packed<In, kWidth>{};
      restarts_[i] = i == 0 && first == 0 ? kAllRows : 0;
      if (kSegmented && i < count_ && restarts_[i] == 0) {
        restarts_[i] = kSharedHeads ? (*heads != 0 ? kAllRows : 0) : u32(load_flags<kWidth>(heads));
      }
    }
  }

  ACCY_FN Totals totals() const {
    Totals totals{};
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      const Pack<In, kWidth> items = items_[i].unpack();
#pragma unroll
      for (int j = 0; j < kWidth; ++j) {
        totals[j] = advance(totals[j], items[j], restarts_[i] >> j & 1, i == 0);
      }
    }
    return totals;
  }

  ACCY_FN u32 restarts() const {
    u32 any = 0;
#pragma unroll
    for (const u32 each : restarts_) any |= each;
    return any;
  }

  ACCY_FN void write(const Args& args, const Row& row, Scanners& scanners) const {
    Out* out = row.out + first_ * args.out_step;
#pragma unroll
    for (int i = 0; i < kItems; ++i, out += args.out_step) {
      const Pack<In, kWidth> items = items_[i].unpack();
      Pack<Out, kWidth> results;
#pragma unroll
      for (int j = 0; j < kWidth; ++j)
        results[j] = scanners[j].next(items[j], restarts_[i] >> j & 1);
      if (i < count_) Packed<Out, kWidth>::of(results).store(out);
    }
  }

 private:
  Index first_;
  int count_;
  Packed<In, kWidth> items_[kItems];
  u32 restarts_[kItems];
};

// The slices' totals, which the first kStripRows threads replace by their leads.
struct Exchange {
  static constexpr int kTerms = Lead<3>::kTerms;

  alignas(16) Partial terms[kTerms][kSlices][kStripRows];
  u32 restarts[kSlices][kAcross];

  ACCY_FN Totals& own(int term) { return reinterpret_cast<Totals*>(terms[term])[threadIdx.x]; }

  // Returns the total of this thread's row.
  template <bool Replace>
  ACCY_FN Total join_slices(LongPrefix before_tile) {
    const int row = threadIdx.x;
    Prefix prefix;
#pragma unroll 4
    for (int s = 0; s < kSlices; ++s) {
      const Total total{terms[0][s][row],
                        kSegmented && restarts[s][row / kWidth] >> row % kWidth & 1};
      const Lead<3> lead = no_lead().then(before_tile).then(prefix);
#pragma unroll
      for (int t = 0; Replace && t < kTerms; ++t) terms[t][s][row] = lead.terms[t];
      prefix = prefix.then(total);
    }
    return prefix.run;
  }

  ACCY_FN void start(Scanners& scanners) {
    Lead<kDepth> leads[kWidth] = {};
#pragma unroll
    for (int t = 0; t < Lead<kDepth>::kTerms; ++t) {
      const Totals of_rows = own(t);
#pragma unroll
      for (int j = 0; j < kWidth; ++j) leads[j].terms[t] = of_rows[j];
    }
#pragma unroll
    for (int j = 0; j < kWidth; ++j) scanners[j] = Scanner<kDepth>(leads[j]);
  }
};

ACCY_FN State await(const u64* status, Status& value) {
  State state = kEmpty;
  while (state == kEmpty) state = peek(status, value);
  return state;
}

// Publishes this thread's row of a tile, and finds what precedes it. The statuses of one strip
// follow each other, and its first tile only ever publishes prefixes.
//
// With kInOrder it joins the totals on a second trip, from the prefix forward. Every prefix is made
// that way, so the bits are the same whichever it finds.
ACCY_FN LongPrefix look_back_alone(const Args& args, u32 strip, u32 tile, Total total) {
  constexpr int kStep = kStripRows * kStatusWords;
  u64* const status =
      args.statuses + (strip * args.tiles + tile) * kStep + threadIdx.x * kStatusWords;
  const bool finished = tile == 0 || (kSegmented && total.restarts != 0);
  publish(status, finished ? kPrefix : kTotal, Status::of(total.value));
  if (tile == 0) return {};

  const u64* earlier = status - kStep;
  Status before{};
  for (State state = await(earlier, before); state != kPrefix;) {
    const Partial nearer = before.low;
    state = await(earlier -= kStep, before);
    if (!kInOrder) before = before.then(nearer);
  }
  while (kInOrder && (earlier += kStep) != status) {
    Status next{};
    before = await(earlier, next) == kPrefix ? next : before.then(next.low).settled();
  }
  if (!finished) publish(status, kPrefix, before.then(total.value).settled());
  return {before, 0, false};
}

// Scans tiles [begin, end) of a strip.
ACCY_FN void scan_strip(const Args& args, Index strip, Index begin, Index end) {
  __shared__ Exchange exchange;
  const Index number = strip * kStripRows + threadIdx.x % kAcross * kWidth;
  const bool has_rows = number < args.rows.count();
  if (kSlices == 1 && !has_rows) return;
  const Row row = row_at(args, has_rows ? number : 0);
  LongPrefix carry;
  Scanners scanners;
  if constexpr (kSlices == 1) {
#pragma unroll
    for (auto& scanner : scanners) scanner = Scanner<kDepth>({{no_term<Partial>()}, true});
  }
#pragma unroll 1
  for (Index tile = begin; tile < end; ++tile) {
    const Slice slice(args, row, has_rows ? args.length : 0,
                      tile * kTileLength + threadIdx.x / kAcross * kItems);
    if constexpr (kSlices > 1) {
      exchange.own(0) = slice.totals();
      if (kSegmented)
        exchange.restarts[threadIdx.x / kAcross][threadIdx.x % kAcross] = slice.restarts();
      __syncthreads();
      if (threadIdx.x < kStripRows) {
        if (kLookBack) carry = look_back_alone(args, strip, tile, exchange.join_slices<false>({}));
        carry = carry.then(exchange.join_slices<true>(carry));
      }
      __syncthreads();
      exchange.start(scanners);
    }
    slice.write(args, row, scanners);
    if constexpr (kSlices == 1) {
#pragma unroll
      for (auto& scanner : scanners) scanner.settle();
    }
  }
}

// Left to choose, ptxas sometimes spills to fit one more block.
ACCY_KERNEL(kAcross* kSlices, 1) {
  if constexpr (kLookBack) {
    __shared__ u32 ticket;
    if (threadIdx.x == 0) ticket = atomicAdd(args.tickets, 1U);
    __syncthreads();
    const Index tile = ticket / u32(args.strips);
    scan_strip(args, ticket % u32(args.strips), tile, tile + 1);
  } else {
    for (Index strip = blockIdx.x; strip < args.strips; strip += gridDim.x) {
      scan_strip(args, strip, 0, args.tiles);
    }
  }
}
