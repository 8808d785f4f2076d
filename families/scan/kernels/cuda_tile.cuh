// A piece of a row in the registers of a team: Lanes neighbouring lanes of a warp, holding kPacks
// packs of kWidth elements each. Neighbouring lanes have neighbouring packs, so accesses are
// coalesced with no trip through shared memory.
//
// A pack that is whole, aligned and has the step kDirection (certain with kContiguous) moves in one
// access, and any other an element at a time. The order of joins is the same either way, so
// alignment never changes a bit. A row that runs down through memory starts at args.origin, a
// little before position 0, so that its packs end where the row does. A thread writes only what it
// has read, so out may be x.
//
// Every lane of the warp must take part in each call here.
#pragma once

#include "families/scan/kernels/cuda_items.cuh"
#include "families/scan/kernels/cuda_lanes.cuh"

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

// One tensor as a thread sees it, from the thread's first item on.
template <class T>
class Items {
 public:
  ACCY_FN Items(T* row, Index step, Index first)
      : step_(kContiguous ? kDirection : step), first_(row + first * step_) {}

  ACCY_FN Index step() const { return step_; }
  ACCY_FN T* at(int item) const { return first_ + item * step_; }
  ACCY_FN T* pack_at(int item) const { return at(item) - (kDirection < 0 ? kWidth - 1 : 0); }
  ACCY_FN bool moves_whole(u32 present) const {
    return step_ == kDirection && present == (1U << kWidth) - 1 &&
           reinterpret_cast<u64>(pack_at(0)) % (kWidth * sizeof(T)) == 0;
  }

 private:
  Index step_;
  T* first_;
};

// Between the orders of memory and of the scan.
template <class T>
ACCY_FN Pack<T, kWidth> in_order(const Pack<T, kWidth>& pack) {
  if constexpr (kDirection > 0) return pack;
  Pack<T, kWidth> result;
#pragma unroll
  for (int i = 0; i < kWidth; ++i) result[i] = pack[kWidth - 1 - i];
  return result;
}

template <int Lanes>
class Tile {
 public:
  static constexpr int kPackStride = Lanes * kWidth;
  static constexpr int kElements = kPacks * kPackStride;

  // Reads from `offset` past the origin. A team without a row passes a length of 0.
  ACCY_FN Tile(const Args& args, const Row& row, Index length, Index offset)
      : first_((kDirection < 0 ? args.origin : 0) + offset + threadIdx.x % Lanes * kWidth),
        remaining_(remaining(length, first_, kElements)) {
    const Items<const In> x(row.x, args.x_step, first_);
#pragma unroll
    for (int p = 0; p < kPacks; ++p) {
      if (x.moves_whole(present(p))) {
        packs_[p] = Loaded::load(x.pack_at(p * kPackStride));
      } else {
        packs_[p] =
            Loaded::of(in_order(gather<kWidth>(x.at(p * kPackStride), x.step(), present(p))));
      }
    }
    const Items<const u8> heads(row.heads, args.heads_step, first_);
#pragma unroll
    for (int p = 0; p < kPacks; ++p) {
      const u32 row_start = p == 0 && first_ <= 0 ? 1U << skipped() : 0;
      restarts_[p] = row_start | read_heads<kWidth>(heads.at(p * kPackStride), heads.step(),
                                                    present(p) & ~row_start);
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
    const Items<Out> out(row.out, args.out_step, first_);
#pragma unroll
    for (int p = 0; p < kPacks; ++p) {
      Acc total = (p == 0 && leads() ? before_tile : before_tile.then(before_[p])).run.value;
      const Pack<Out, kWidth> results = scan_items(items(p), restarts_[p], total);
      if (out.moves_whole(present(p))) {
        Packed<Out, kWidth>::of(in_order(results)).store(out.pack_at(p * kPackStride));
      } else {
        scatter(out.at(p * kPackStride), out.step(), present(p), results);
      }
    }
  }

 private:
  using Loaded = Packed<In, kWidth>;

  static ACCY_FN bool leads() { return threadIdx.x % Lanes == 0; }
  // The thread's items that lie before position 0.
  ACCY_FN int skipped() const { return kDirection < 0 && first_ < 0 ? int(-first_) : 0; }
  ACCY_FN u32 present(int pack) const {
    return first_items<kWidth>(remaining_ - pack * kPackStride) &
           kAllLanes << (pack == 0 ? skipped() : 0);
  }
  ACCY_FN Pack<In, kWidth> items(int pack) const { return in_order(packs_[pack].unpack()); }

  const Index first_;
  const int remaining_;
  Loaded packs_[kPacks];
  u32 restarts_[kPacks];
  Total before_[kPacks];  // what precedes each pack within the tile
  Total total_{};
};
