// A tile of a row, scanned by a team of Lanes neighbouring lanes. Each lane has kItems consecutive
// elements, and goes through them twice: for their total, and with their lead. The order of joins
// follows from the sizes alone, so alignment never changes a bit. All of a tile is read before any
// is written, so out may be x.
//
// Every lane of the warp must take part in each call here.
#pragma once

#include "families/common/kernels/cuda_lane_scan.cuh"
#include "families/scan/kernels/cuda/stage.cuh"

struct LaneScan {
  Total before;  // of the team's earlier lanes; meaningless in its first
  Total all;
};

template <int Lanes>
ACCY_FN LaneScan scan_lanes(Total mine) {
  const int lane = threadIdx.x % Lanes;
  u32 restarts = 0;
  if constexpr (kSegmented) {
    restarts = __ballot_sync(kAllLanes, mine.restarts != 0) >> (threadIdx.x % kWarp - lane) &
               kAllLanes >> (kWarp - Lanes);
  }
  const int reach = kSegmented ? lesser(lane, __clz(restarts << (kWarp - 1 - lane))) : lane;
  const Partial inclusive = scan_within<Lanes>(mine.value, reach);
  return {{shuffle_up(inclusive, 1), (restarts & ((1U << lane) - 1)) != 0},
          {shuffle(inclusive, Lanes - 1, Lanes), restarts != 0}};
}

constexpr int kItems = kPacks * kWidth;
using Restarts = If<kSegmented && (kItems > 32), u64, u32>;
static_assert(!kSegmented || kItems <= 64);

// Of the kItems positions from `first`.
ACCY_FN Restarts read_restarts(const u8* heads, Index any_step, Index first, Index length) {
  const Restarts row_start = first > 0 ? 0 : kDirection < 0 ? Restarts(1) << -first : 1;
  if constexpr (!kSegmented) {
    return row_start;
  } else {
    const Index step = kContiguous ? kDirection : any_step;
    const int count = remaining(length, first, kItems);
    const u8* const head = heads + first * step;
    // Going down, the flags lie one higher than their elements, so all but the first are aligned.
    const u8* const lowest = kDirection < 0 ? head - kItems : head;
    if (step == kDirection && count == kItems && first > 0 &&
        reinterpret_cast<u64>(lowest) % lesser(kItems, 16) == 0) {
      const u64 flags = load_flags<kItems>(lowest);
      if (kDirection > 0) return Restarts(flags);
      const u64 later = (__brevll(flags) >> (64 - kItems)) << 1 & ~u64(0) >> (64 - kItems);
      return Restarts(later | (*head != 0));
    }
    Restarts restarts = row_start;
#pragma unroll 4
    for (int i = first > 0 ? 0 : int(1 - first); i < count; ++i) {
      restarts |= Restarts(head[i * step] != 0) << i;
    }
    return restarts;
  }
}

template <int Lanes>
class Tile {
 public:
  static constexpr int kElements = Lanes * kItems;

  // Reads from `offset` past the origin. A team without a row passes a length of 0.
  ACCY_FN Tile(const Args& args, const Row& row, Index length, Index offset)
      : stage_(start(args, offset), length) {
    stage_.start_loading(row.x, args.x_step);
    restarts_ = read_restarts(row.heads, args.heads_step,
                              start(args, offset) + threadIdx.x % Lanes * kItems, length);
    stage_.finish_loading();

    for_each_pack([&](int pack, u32 restarts) {
      const Pack<In, kWidth> items = Own::template own<In>(pack).unpack();
      Pack<Kept, kWidth> kept;
#pragma unroll
      for (int i = 0; i < kWidth; ++i) {
        total_ = advance(total_, items[place(i)], restarts >> i & 1, pack == 0 && i == 0);
        if constexpr (kKeepsTotals) kept[place(i)] = from_partial<Kept>(total_);
      }
      if constexpr (kKeepsTotals) Own::template own<Kept>(pack) = Packed<Kept, kWidth>::of(kept);
    });
  }

  // Of this lane's elements. Past the row's end it is meaningless.
  ACCY_FN Total own_total() const { return {total_, kSegmented && restarts_ != 0}; }

  // The warp must synchronise again before it reads another tile.
  template <int Depth>
  ACCY_FN void write(const Args& args, const Row& row, Lead<Depth> before_lane) const {
    Scanner<Depth> scanner(before_lane);
    for_each_pack([&](int pack, u32 restarts) {
      const Pack<Kept, kWidth> items = Own::template own<Kept>(pack).unpack();
      Pack<Out, kWidth> results;
#pragma unroll
      for (int i = 0; i < kWidth; ++i) {
        if constexpr (kKeepsTotals) {
          results[place(i)] = scanner.at(to_partial(items[place(i)]), restarts >> i & 1);
        } else {
          results[place(i)] = scanner.next(items[place(i)], restarts >> i & 1);
        }
      }
      Own::template own<Out>(pack) = Packed<Out, kWidth>::of(results);
    });
    stage_.store(row.out, args.out_step);
  }

 private:
  using Own = Stage<Lanes>;
  // A floating sum needs the first pass's totals again, so they replace the elements if they fit.
  static constexpr bool kKeepsTotals = kFloatSum && kWidth * sizeof(Acc) == 16;
  using Kept = If<kKeepsTotals, Acc, In>;

  static ACCY_FN Index start(const Args& args, Index offset) {
    return (kDirection < 0 ? args.origin : 0) + offset;
  }
  // From the order of the scan to that of memory.
  static ACCY_FN int place(int item) { return kDirection < 0 ? kWidth - 1 - item : item; }

  // Without segments only the first pack can restart, so it stands apart. A floating product's
  // joins are long, and unrolled would double the time to compile.
  template <class Visit>
  ACCY_FN void for_each_pack(Visit visit) const {
    visit(0, u32(restarts_));
#pragma unroll(kItems <= 32 && !kFloatProduct ? kPacks : 1)
    for (int p = 1; p < kPacks; ++p) visit(p, kSegmented ? u32(restarts_ >> p * kWidth) : 0);
  }

  Stage<Lanes> stage_;
  Restarts restarts_;
  Partial total_{};
};
