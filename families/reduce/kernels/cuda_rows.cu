// kTeams teams of kLanes lanes total one part of one output. A team has args.span consecutive packs
// of kWidth elements, which its lanes take in turn, so loads are coalesced. If elements commute,
// the lanes are joined once at the end; otherwise after every pack, which keeps the order.
//
// `packs` gives x and the column at which each pack starts, which tells the short pack that ends a
// run. kAligned changes how a pack is loaded, and never the grouping. Nothing is padded with an
// identity, which an expression need not have.
//
// A lane's total is a Carry, and the levels above it are short. So an f32 term is rounded at most
// 64 times in each launch.
#include "families/common/kernels/carry.hpp"
#include "families/common/kernels/cuda_pack.cuh"
#include "families/common/kernels/cuda_reduce_team.cuh"

using given::In, given::Out;  // of x and out; a Partial between two launches
using given::kAligned;        // whether a whole pack can be one access
using given::kCommutative;    // whether elements may be reordered
using given::kThreads, given::kLanes, given::kTeams;  // of a block, a team, and a part
using given::kWidth, given::kUnroll;  // the elements of a pack, and the packs loaded at once

constexpr int kItemsPerBlock = kThreads / (kLanes * kTeams);

struct Loaded {
  Packed<In, kWidth> packed{};
  int count = 0;

  ACCY_FN void load(const In* x, Index left) {
    count = int(lesser<Index>(left, kWidth));
    if (kAligned && count == kWidth) {
      packed = Packed<In, kWidth>::load(x);
      return;
    }
    Pack<In, kWidth> items{};
#pragma unroll
    for (int i = 0; i < kWidth; ++i) {
      if (i < count) items[i] = x[i];
    }
    packed = Packed<In, kWidth>::of(items);
  }

  ACCY_FN Partial total() const {
    const Pack<In, kWidth> items = packed.unpack();
    Partial sum = to_partial(items[0]);
#pragma unroll
    for (int i = 1; i < kWidth; ++i) {
      if (i < count) sum = combine(sum, to_partial(items[i]));
    }
    return sum;
  }
};

// Of `count` packs from `first` on, in the team's first lane. The count may be 0 or less.
ACCY_FN Partial total_of_span(const Args& args, const In* x, Index first, Index count) {
  const int lane = threadIdx.x % kLanes;
  Carry<Partial> total{};
  // Every team of the warp makes the same number of rounds.
  for (Index done = 0; done < args.span; done += kLanes * kUnroll) {
    const int left = clamped(count - done, kLanes * kUnroll);
    if (done > 0 && done % (kLanes * kChain) == 0) total = total.settled();
    Loaded loaded[kUnroll];
#pragma unroll
    for (int u = 0; u < kUnroll; ++u) {
      if (u * kLanes + lane >= left) break;
      const auto at = args.packs.at(first + done + u * kLanes + lane);
      loaded[u].load(x + at[0], args.run - at[1]);
    }
#pragma unroll
    for (int u = 0; u < kUnroll; ++u) {
      Partial own = loaded[u].total();
      if constexpr (!kCommutative)
        own = total_of_team<kLanes>(own, lesser(left - u * kLanes, kLanes));
      if (loaded[u].count > 0)
        total = u == 0 && done == 0 ? Carry<Partial>::of(own) : total.then(own);
    }
  }
  return kCommutative ? total_of_team<kLanes>(total.value(), clamped(count, kLanes))
                      : total.value();
}

ACCY_KERNEL(kThreads) {
  const Index items = args.outputs.count() * args.parts;
  const Index packs = args.packs.count();
  const int team = threadIdx.x / kLanes % kTeams;
  for (Index base = Index(blockIdx.x) * kItemsPerBlock; base < items;
       base += Index(gridDim.x) * kItemsPerBlock) {
    const Index item = base + threadIdx.x / (kLanes * kTeams);
    const Index output = kTeams == 1 ? item : item / args.parts;
    const Index part = kTeams == 1 ? 0 : item - output * args.parts;
    const auto at = args.outputs.at(output);
    const Index first = (part * kTeams + team) * args.span;
    const Index count = item < items ? lesser(args.span, packs - first) : 0;
    Partial total = total_of_span(args, args.x + at[0], first, count);

    if constexpr (kTeams > 1) {
      __shared__ Partial totals[kTeams];
      if (threadIdx.x % kLanes == 0) totals[team] = total;
      __syncthreads();
      if (threadIdx.x == 0) {
#pragma unroll
        for (int t = 1; t < kTeams; ++t) {
          if (first + t * args.span < packs) total = combine(total, totals[t]);
        }
      }
      if (base + gridDim.x < items) __syncthreads();  // the next item overwrites the totals
    }
    if (threadIdx.x % (kLanes * kTeams) == 0 && item < items) {
      args.out[at[1] + part] = from_partial<Out>(total);
    }
  }
}
