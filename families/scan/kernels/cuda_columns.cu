// Neighbouring threads take neighbouring rows, which coalesces when the scan runs along an outer
// axis. Each takes kWidth rows at once, by one aligned access, and a block has a strip of kAcross
// such packs. So that few rows still keep memory busy, kSlices threads share each pack: in one tile
// they take kItems consecutive positions apiece, and a thread for each row joins their totals. A
// thread writes only what it has read, so out may be x.
//
// A block goes through its strip tile after tile; or with kLookBack it claims one tile from a
// counter, and each row has a status in it, as in cuda_lookback.cu.
#include "families/scan/kernels/cuda_items.cuh"
#include "families/scan/kernels/cuda_status.cuh"

constexpr int kStripRows = kAcross * kWidth;
constexpr int kTileLength = kSlices * kItems;
constexpr u32 kAllRows = (1 << kWidth) - 1;
static_assert(kSlices == 1 || kSlices >= kWidth);

using Totals = Pack<Acc, kWidth>;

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
      for (int j = 0; j < kWidth; ++j)
        totals[j] = advance(totals[j], items[j], i == 0 || restarts_[i] >> j & 1);
    }
    return totals;
  }

  ACCY_FN u32 restarts() const {
    u32 any = 0;
#pragma unroll
    for (const u32 each : restarts_) any |= each;
    return any;
  }

  // Carries `totals` through the slice.
  ACCY_FN void write(const Args& args, const Row& row, Totals& totals) const {
    Out* out = row.out + first_ * args.out_step;
#pragma unroll
    for (int i = 0; i < kItems; ++i, out += args.out_step) {
      const Pack<In, kWidth> items = items_[i].unpack();
      Pack<Out, kWidth> results;
#pragma unroll
      for (int j = 0; j < kWidth; ++j)
        results[j] = scan_item(totals[j], items[j], restarts_[i] >> j & 1);
      if (i < count_) Packed<Out, kWidth>::of(results).store(out);
    }
  }

 private:
  Index first_;
  int count_;
  Packed<In, kWidth> items_[kItems];
  u32 restarts_[kItems];
};

// The slices' totals, which the first kStripRows threads replace by their prefixes.
struct Exchange {
  alignas(16) Acc values[kSlices][kStripRows];
  u32 restarts[kSlices][kAcross];

  ACCY_FN Totals& own() { return reinterpret_cast<Totals*>(values)[threadIdx.x]; }

  template <bool Replace>
  ACCY_FN Prefix join_after(Prefix prefix) {
    const int row = threadIdx.x;
#pragma unroll 4
    for (int s = 0; s < kSlices; ++s) {
      const Total total{values[s][row],
                        kSegmented && restarts[s][row / kWidth] >> row % kWidth & 1};
      if (Replace) values[s][row] = prefix.run.value;
      prefix = prefix.then(total);
    }
    return prefix;
  }
};

// Publishes this thread's row of a tile, and finds what precedes it. The statuses of one strip
// follow each other, and its first tile only ever publishes prefixes.
ACCY_FN Prefix look_back_alone(const Args& args, u32 strip, u32 tile, Total total) {
  constexpr int kStep = kStripRows * kStatusWords;
  u64* const status =
      args.statuses + (strip * args.tiles + tile) * kStep + threadIdx.x * kStatusWords;
  const bool finished = tile == 0 || (kSegmented && total.restarts != 0);
  publish(status, finished ? kPrefix : kTotal, total.value);
  if (tile == 0) return {};
  Prefix nearer;
  State state = kEmpty;
  for (const u64* earlier = status - kStep; state != kPrefix;) {
    Acc value;
    state = peek(earlier, value);
    if (state == kEmpty) continue;
    nearer = {{nearer.empty ? value : combine(value, nearer.run.value), 0}, false};
    earlier -= kStep;
  }
  if (!finished) publish(status, kPrefix, combine(nearer.run.value, total.value));
  return nearer;
}

// Scans tiles [begin, end) of a strip.
ACCY_FN void scan_strip(const Args& args, Index strip, Index begin, Index end) {
  __shared__ Exchange exchange;
  const Index number = strip * kStripRows + threadIdx.x % kAcross * kWidth;
  const bool has_rows = number < args.rows.count();
  if (kSlices == 1 && !has_rows) return;
  const Row row = row_at(args, has_rows ? number : 0);
  Prefix carry;
  Totals totals{};
#pragma unroll 1
  for (Index tile = begin; tile < end; ++tile) {
    const Slice slice(args, row, has_rows ? args.length : 0,
                      tile * kTileLength + threadIdx.x / kAcross * kItems);
    if constexpr (kSlices > 1) {
      exchange.own() = slice.totals();
      if (kSegmented)
        exchange.restarts[threadIdx.x / kAcross][threadIdx.x % kAcross] = slice.restarts();
      __syncthreads();
      if (threadIdx.x < kStripRows) {
        if (kLookBack)
          carry = look_back_alone(args, strip, tile, exchange.join_after<false>({}).run);
        carry = exchange.join_after<true>(carry);
      }
      __syncthreads();
      totals = exchange.own();
    }
    slice.write(args, row, totals);
  }
}

ACCY_KERNEL(kAcross* kSlices) {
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
