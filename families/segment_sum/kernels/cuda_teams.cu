// A team of kTeam threads (one, a warp or the block) totals kAcross packs of columns of one
// segment. Its other lanes take rows in turn, joined at the end. So the operator must commute.
//
// A pack is kWidth neighbouring columns or, with kAlong, as many neighbouring rows of one column.
// Those start at multiples of kWidth in x, so kAligned changes how they are loaded, and never the
// grouping. `packs` walks a row of x and out.
//
// A thread's sums are Carries, so an f32 term is rounded at most 46 times, however long its
// segment.
#include "families/common/kernels/carry.hpp"
#include "families/common/kernels/cuda_pack.cuh"
#include "families/segment_sum/kernels/cuda_segments.cuh"

using given::identity;                                // identity<V>() changes no bit of a total
using given::kAligned;                                // whether a whole pack can be one access
using given::kAlong;                                  // whether a pack runs down a column
using given::kThreads, given::kTeam, given::kAcross;  // of a block, and a team's threads and packs
using given::kWidth, given::kUnroll;  // the elements of a pack, and the packs loaded at once

constexpr int kDown = kTeam / kAcross;
constexpr int kRowsPerPack = kAlong ? kWidth : 1;
constexpr int kSums = kAlong ? 1 : kWidth;
using Sums = Pack<Acc, kSums>;

ACCY_FN Sums sum_rows(const In* x, Index x_row, Index begin, Index end) {
  Carry<Acc> carries[kSums];
#pragma unroll
  for (auto& carry : carries) carry = Carry<Acc>::of(identity<Acc>());
  constexpr u32 kRoundsInChain =
      kChain > kUnroll * kRowsPerPack ? kChain / (kUnroll * kRowsPerPack) : 1;
  u32 rounds = 0;
  constexpr int kStride = kDown * kRowsPerPack;
  const Index origin =
      (begin & -Index(kRowsPerPack)) + threadIdx.x % kTeam / kAcross * kRowsPerPack;
  for (Index first = origin; first < end; first += kUnroll * kStride) {
    const auto inside = [&](int u, int i) {
      const Index row = first + u * kStride + (kAlong ? i : 0);
      return row < end && (!kAlong || row >= begin);
    };
    Packed<In, kWidth> loaded[kUnroll] = {};
#pragma unroll
    for (int u = 0; u < kUnroll; ++u) {
      const In* const pack = x + (first + u * kStride) * x_row;
      if (kAligned && inside(u, 0) && inside(u, kWidth - 1)) {
        loaded[u] = Packed<In, kWidth>::load(pack);
      } else if (kAlong) {
        Pack<In, kWidth> items{};
#pragma unroll
        for (int i = 0; i < kWidth; ++i) {
          if (inside(u, i)) items[i] = pack[i];
        }
        loaded[u] = Packed<In, kWidth>::of(items);
      }
    }
#pragma unroll
    for (int u = 0; u < kUnroll; ++u) {
      const Pack<In, kWidth> items = loaded[u].unpack();
#pragma unroll
      for (int i = 0; i < kWidth; ++i) {
        if (inside(u, i)) carries[i % kSums] = carries[i % kSums].then(cast<Acc>(items[i]));
      }
    }
    if (kFloatSum && ++rounds % kRoundsInChain == 0) {
#pragma unroll
      for (auto& carry : carries) carry = carry.settled();
    }
  }
  Sums sums;
#pragma unroll
  for (int i = 0; i < kSums; ++i) sums[i] = carries[i].value();
  return sums;
}

// The team's first kAcross lanes get the result. Every thread of the block must take part.
template <int Team>
ACCY_FN Sums sum_of_team(Sums sums, bool more_follows) {
#pragma unroll
  for (int distance = kAcross; distance < lesser(Team, kWarp); distance *= 2) {
#pragma unroll
    for (int i = 0; i < kSums; ++i) {
      sums[i] = combine(sums[i], Acc(__shfl_xor_sync(kAllLanes, sums[i], distance)));
    }
  }
  if constexpr (Team > kWarp) {
    __shared__ Sums of_warps[Team / kWarp][kAcross];
    if (threadIdx.x % kWarp < kAcross) of_warps[threadIdx.x / kWarp][threadIdx.x % kWarp] = sums;
    __syncthreads();
#pragma unroll 1
    for (int warp = 1; threadIdx.x < kAcross && warp < Team / kWarp; ++warp) {
      const Sums theirs = of_warps[warp][threadIdx.x];
#pragma unroll
      for (int i = 0; i < kSums; ++i) sums[i] = combine(sums[i], theirs[i]);
    }
    if (more_follows) __syncthreads();  // the next segment overwrites these
  }
  return sums;
}

// Left to choose, ptxas sometimes spills 8-byte sums to fit a fourth or fifth block.
ACCY_KERNEL(kThreads, sizeof(Acc) == 8 ? 3 : 0) {
  constexpr int kTeams = kThreads / kTeam;
  const Index packs = args.packs.count();
  const Index groups = ceil_div(packs, kAcross);
  const Index items = args.segments * groups;
  const Index stride = Index(gridDim.x) * kTeams;
  for (Index base = Index(blockIdx.x) * kTeams; base < items; base += stride) {
    const Index item = base + threadIdx.x / kTeam;
    const Index number = groups == 1 ? item : item / groups;
    const Index pack = (item - number * groups) * kAcross + threadIdx.x % kAcross;
    const bool present = item < items && pack < packs;
    const Segment segment = present ? Segment::at(args, number) : Segment{};

    const auto at = args.packs.at(pack);
    const Sums sums = sum_of_team<kTeam>(
        sum_rows(args.x + at[0], kAlong ? 1 : args.x_row, segment.begin, segment.end),
        base + stride < items);
    if (!present || threadIdx.x % kTeam >= kAcross) continue;
#pragma unroll
    for (int i = 0; i < kSums; ++i) {
      args.out[number * args.out_row + at[1] + i * args.out_column] =
          cast<Out>(segment.result(sums[i]));
    }
    if (segment.bad) refuse_segment(args, number);
  }
}
