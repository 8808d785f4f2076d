// Gathers packs of kWidth elements, neighbouring threads taking neighbours in the output. A thread
// loads kUnroll indices, then as many packs, and only then stores, to keep memory busy.
//
// Args: `packs` walks x, the indices and out. A bad index reads nothing, gives zeros and is
// refused.
#include "families/common/kernels/cuda_quantized.cuh"

using given::In, given::Out;
using given::kSkipsBad;    // whether a bad index only leaves its part of out as it is
using given::kThreads;     // of a block
using given::kUnroll;      // the packs of a thread
using given::kWidth;       // the elements of a pack
using given::StoredIndex;  // the indices' type

using Loaded = Packed<Decoded<In>, kWidth>;

template <class T>
ACCY_FN Loaded load_at(const T* x, Index offset) {
  if constexpr (Quantized<T>) {
    return Loaded::of(load_pack<kWidth>(Pointer<T>{x} + offset));
  } else {
    return Loaded::load(x + offset);
  }
}

// A template, since Args has no host with kSkipsBad.
template <class A>
ACCY_FN void refuse_index(const A& args, Index index) {
  if constexpr (!kSkipsBad) {
    args.host.refuse("indices holds {}, but axis {} of x has size {}", index, args.axis,
                     args.axis_size);
  }
}

// Left to choose, ptxas spills to fit a fifth block, and a walk of many axes spills with four.
ACCY_KERNEL(kThreads, 3) {
  bool all_good = true;
  StoredIndex bad_index = 0;
  const Index total = args.packs.count();
  constexpr int kPerBlock = kThreads * kUnroll;
  for (Index first = Index(blockIdx.x) * kPerBlock + threadIdx.x; first < total;
       first += Index(gridDim.x) * kPerBlock) {
    Index indices[kUnroll];
    Index sources[kUnroll];
    Index targets[kUnroll];
#pragma unroll
    for (int u = 0; u < kUnroll; ++u) {
      const auto at = args.packs.at(lesser(first + u * kThreads, total - 1));
      sources[u] = at[0];
      indices[u] = args.indices[at[1]];
      targets[u] = at[2];
    }
    Loaded loaded[kUnroll] = {};
    bool good[kUnroll];
#pragma unroll
    for (int u = 0; u < kUnroll; ++u) {
      const Index index = indices[u] < 0 ? indices[u] + args.axis_size : indices[u];
      good[u] = u64(index) < u64(args.axis_size);
      all_good &= good[u];
      if (!good[u]) bad_index = StoredIndex(indices[u]);
      if (good[u]) loaded[u] = load_at(args.x, sources[u] + index * args.axis_stride);
    }
#pragma unroll
    for (int u = 0; u < kUnroll; ++u) {
      if (first + u * kThreads >= total || (kSkipsBad && !good[u])) continue;
      const auto items = loaded[u].unpack();
      Pack<Out, kWidth> converted;
#pragma unroll
      for (int i = 0; i < kWidth; ++i) converted[i] = cast<Out>(items[i]);
      Packed<Out, kWidth>::of(converted).store(args.out + targets[u]);
    }
  }
  if (!all_good) refuse_index(args, bad_index);
}
