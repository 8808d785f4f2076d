// Copies packs of kWidth elements, neighbouring threads taking neighbours in the output. A thread
// issues kUnroll loads before its first store, to keep memory busy.
//
// `packs` walks the input, the output and, third, the column at which each pack starts, which tells
// the short pack that ends a row. Unless kWidth is 1, rows are contiguous and aligned to a pack;
// with kBroadcast the input's row is one element. A thread writes only what it has read, so the two
// may be one view.
#include "families/common/kernels/cuda_pack.cuh"
#include "families/common/kernels/element.hpp"

using Loaded = Packed<In, kWidth>;

ACCY_FN Loaded read(const In* x) {
  if constexpr (!kBroadcast) return Loaded::load(x);
  Pack<In, kWidth> copies;
#pragma unroll
  for (int i = 0; i < kWidth; ++i) copies[i] = *x;
  return Loaded::of(copies);
}

ACCY_FN void write(Out* out, const Loaded& loaded) {
  if constexpr (kSame<In, Out>) return loaded.store(reinterpret_cast<In*>(out));
  const Pack<In, kWidth> items = loaded.unpack();
  Pack<Out, kWidth> converted;
#pragma unroll
  for (int i = 0; i < kWidth; ++i) converted[i] = cast<Out>(items[i]);
  Packed<Out, kWidth>::of(converted).store(out);
}

ACCY_KERNEL(kThreads) {
  const Index total = args.packs.count();
  constexpr int kPerBlock = kThreads * kUnroll;
  for (Index first = Index(blockIdx.x) * kPerBlock + threadIdx.x; first < total;
       first += Index(gridDim.x) * kPerBlock) {
    Loaded loaded[kUnroll] = {};
    Out* targets[kUnroll] = {};
#pragma unroll
    for (int u = 0; u < kUnroll; ++u) {
      if (first + u * kThreads >= total) break;
      const auto at = args.packs.at(first + u * kThreads);
      const In* x = args.x + at[0];
      if (kWidth > 1 && at[2] + kWidth > args.columns) {
#pragma unroll 1
        for (int i = 0; i < args.columns - at[2]; ++i) {
          args.out[at[1] + i] = cast<Out>(x[kBroadcast ? 0 : i]);
        }
        continue;
      }
      targets[u] = args.out + at[1];
      loaded[u] = read(x);
    }
#pragma unroll
    for (int u = 0; u < kUnroll; ++u) {
      if (targets[u] != nullptr) write(targets[u], loaded[u]);
    }
  }
}
