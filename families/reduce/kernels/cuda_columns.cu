// A thread keeps a pack of kWidth neighbouring totals, and neighbouring threads have neighbouring
// packs, so loads are coalesced. kTeams threads share a pack: each takes args.span consecutive
// rows, and the first joins them in order.
//
// A thread's totals are Carries, so an f32 term is rounded at most 42 times here. With one team, a
// total is joined strictly in order.
//
// `packs` gives x and out. Unless kWidth is 1, columns are contiguous and aligned, and their count
// is a multiple of it. The width never changes the grouping.
#include "families/common/kernels/carry.hpp"
#include "families/common/kernels/cuda_pack.cuh"
#include "families/common/kernels/cuda_partial.cuh"

using given::identity;                 // identity<V>() of the operator
using given::In, given::Out;           // of x and out; Out is a Partial if a second launch follows
using given::kThreads, given::kTeams;  // of a block, and those that share a pack
using given::kWidth, given::kUnroll;   // the totals of a pack, and the rows loaded at once

constexpr int kPacksPerBlock = kThreads / kTeams;
using Totals = Pack<Partial, kWidth>;

ACCY_FN Totals total_of_rows(const Args& args, const In* x, Index first, Index end) {
  Carry<Partial> carries[kWidth];
#pragma unroll
  for (auto& carry : carries) carry = Carry<Partial>::of(to_partial(identity<Acc>()));
  for (Index row = first; row < end; row += kUnroll) {
    if (kFloatSum && row > first && (row - first) % kChain == 0) {
#pragma unroll
      for (auto& carry : carries) carry = carry.settled();
    }
    Packed<In, kWidth> loaded[kUnroll] = {};
#pragma unroll
    for (int u = 0; u < kUnroll; ++u) {
      if (row + u < end) loaded[u] = Packed<In, kWidth>::load(x + args.rows.at(row + u)[0]);
    }
#pragma unroll
    for (int u = 0; u < kUnroll; ++u) {
      if (row + u >= end) break;
      const Pack<In, kWidth> items = loaded[u].unpack();
#pragma unroll
      for (int i = 0; i < kWidth; ++i) {
        const Partial item = to_partial(items[i]);
        carries[i] = u == 0 && row == first ? Carry<Partial>::of(item) : carries[i].then(item);
      }
    }
  }
  Totals totals;
#pragma unroll
  for (int i = 0; i < kWidth; ++i) totals[i] = carries[i].value();
  return totals;
}

ACCY_KERNEL(kThreads) {
  const Index packs = args.packs.count();
  const Index items = packs * args.parts;
  const Index length = args.rows.count();
  const int team = threadIdx.x / kPacksPerBlock;
  const int slot = threadIdx.x % kPacksPerBlock;
  const Index stride = Index(gridDim.x) * kPacksPerBlock;
  for (Index base = Index(blockIdx.x) * kPacksPerBlock; base < items; base += stride) {
    const Index item = base + slot;
    const Index part = kTeams == 1 ? 0 : item / packs;
    const auto at = args.packs.at(item - part * packs);
    const Index first = (part * kTeams + team) * args.span;
    const Index end = item < items ? lesser(first + args.span, length) : 0;
    Totals totals = total_of_rows(args, args.x + at[0], first, end);

    if constexpr (kTeams > 1) {
      __shared__ Totals later[kTeams][kPacksPerBlock];
      if (team > 0) later[team][slot] = totals;
      __syncthreads();
#pragma unroll 1
      for (int t = 1; team == 0 && t < kTeams && first + t * args.span < length; ++t) {
        const Totals theirs = later[t][slot];
#pragma unroll
        for (int i = 0; i < kWidth; ++i) totals[i] = combine(totals[i], theirs[i]);
      }
      if (base + stride < items) __syncthreads();  // the next items overwrite these
    }
    if (team > 0 || item >= items) continue;
#pragma unroll
    for (int i = 0; i < kWidth; ++i) {
      args.out[at[1] + part + i * args.out_column] = from_partial<Out>(totals[i]);
    }
  }
}
