// A piece of a row in the registers of a team: Lanes neighbouring lanes of a warp, holding kPacks
// packs of kWidth elements each. Neighbouring lanes have neighbouring packs, so accesses are
// coalesced with no trip through shared memory.
//
// A pack that is whole, aligned and has the step kDirection moves in one access, and any other an
// element at a time. The order of joins is the same either way, so alignment never changes a bit.
// A row that runs down through memory starts at args.origin, a little before position 0, so that
// its packs end where the row does. A thread writes only what it has read, so out may be x.
//
// Every lane of the warp must take part in each call here.
#pragma once

#include "families/scan/kernels/cuda_items.cuh"

// The inclusive scan of each lane's value and those of the `reach` lanes before it.
template <int Lanes>
ACCY_FN Acc scan_within(Acc value, int reach) {
#pragma unroll
  for (int distance = 1; distance < Lanes; distance *= 2) {
    const Acc earlier = __shfl_up_sync(kAllLanes, value, distance);
    if (distance <= reach) value = combine(earlier, value);
  }
  return value;
}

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
  const Acc inclusive = scan_within<Lanes>(mine.value, reach);
  return {{Acc(__shfl_up_sync(kAllLanes, inclusive, 1)), (restarts & ((1U << lane) - 1)) != 0},
          {Acc(__shfl_sync(kAllLanes, inclusive, Lanes - 1, Lanes)), restarts != 0}};
}

template <int Lanes>
class Tile {
 public:
  static constexpr int kElements = Lanes * kPacks * kWidth;

  // Reads from `offset` past the origin. A team without a row passes a length of 0.
  ACCY_FN Tile(const Args& args, const Row& row, Index length, Index offset)
      : first_((kDirection < 0 ? args.origin : 0) + offset + threadIdx.x % Lanes * kWidth) {
    const int skipped = kDirection < 0 && first_ < 0 ? int(-first_) : 0;
    const u32 row_start = first_ <= 0 ? 1U << skipped : 0;
#pragma unroll
    for (int p = 0; p < kPacks; ++p) {
      present_[p] = items_before<kWidth>(length, position(p));
      if (p == 0) present_[p] &= kAllLanes << skipped;
      packs_[p] = read(row.x + position(p) * args.x_step, args.x_step, present_[p]);
    }
#pragma unroll
    for (int p = 0; p < kPacks; ++p) {
      const u32 known = p == 0 ? row_start : 0;
      restarts_[p] = known | read_heads<kWidth>(args, row, position(p), present_[p] & ~known);
    }
#pragma unroll
    for (int p = 0; p < kPacks; ++p) {
      const LaneScan scan = scan_lanes<Lanes>(total_of(items(p), restarts_[p]));
      before_[p] = p == 0 ? scan.before : leads() ? total_ : join(total_, scan.before);
      total_ = p == 0 ? scan.all : join(total_, scan.all);
    }
  }

  // The same in every lane. Past the row's end it is meaningless.
  ACCY_FN Total total() const { return total_; }

  ACCY_FN void write(const Args& args, const Row& row, Prefix before_tile) const {
#pragma unroll
    for (int p = 0; p < kPacks; ++p) {
      Acc total = (p == 0 && leads() ? before_tile : before_tile.then(before_[p])).run.value;
      const Pack<Out, kWidth> results = scan_items(items(p), restarts_[p], total);
      Out* const out = row.out + position(p) * args.out_step;
      if (moves_whole(out, args.out_step, present_[p])) {
        Packed<Out, kWidth>::of(in_order(results)).store(lowest(out));
      } else {
        scatter(out, args.out_step, present_[p], results);
      }
    }
  }

 private:
  static ACCY_FN bool leads() { return threadIdx.x % Lanes == 0; }
  ACCY_FN Index position(int pack) const { return first_ + pack * Lanes * kWidth; }
  ACCY_FN Pack<In, kWidth> items(int pack) const { return in_order(packs_[pack].unpack()); }

  // Between the orders of memory and of the scan.
  template <class T>
  static ACCY_FN Pack<T, kWidth> in_order(const Pack<T, kWidth>& pack) {
    Pack<T, kWidth> result;
#pragma unroll
    for (int i = 0; i < kWidth; ++i) result[i] = pack[kDirection < 0 ? kWidth - 1 - i : i];
    return result;
  }
  template <class T>
  static ACCY_FN T* lowest(T* first) {
    return kDirection < 0 ? first - (kWidth - 1) : first;
  }
  template <class T>
  static ACCY_FN bool moves_whole(const T* first, Index step, u32 present) {
    return step == kDirection && present == (1U << kWidth) - 1 &&
           reinterpret_cast<u64>(lowest(first)) % alignof(Pack<T, kWidth>) == 0;
  }
  static ACCY_FN Packed<In, kWidth> read(const In* x, Index step, u32 present) {
    if (moves_whole(x, step, present)) return Packed<In, kWidth>::load(lowest(x));
    return Packed<In, kWidth>::of(in_order(gather<kWidth>(x, step, present)));
  }

  const Index first_;
  Packed<In, kWidth> packs_[kPacks];
  u32 present_[kPacks];
  u32 restarts_[kPacks];
  Total before_[kPacks];  // what precedes each pack within the tile
  Total total_{};
};
