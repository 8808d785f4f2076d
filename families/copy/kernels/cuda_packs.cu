// Maps packs of kWidth elements, neighbouring threads taking neighbours in the output. A thread
// issues the loads of kUnroll packs before its first store, to keep memory busy.
//
// `packs` ends with the column at which each pack starts, which tells the short pack that ends a
// row. Unless kWidth is 1, the rows of out and of `forward` inputs are contiguous and aligned to a
// pack. A thread writes only where it has read, so out may be any of the inputs.
#include "families/common/kernels/cuda_pack.cuh"

template <class In>
struct Loaded {
  using T = typename In::Type;
  static constexpr int kCount = In::kReading == Reading::broadcast ? 1 : kWidth;

  ACCY_FN void load(const T* x, Index step) {
    if constexpr (In::kReading == Reading::strided) {
      Pack<T, kCount> items;
#pragma unroll
      for (int i = 0; i < kCount; ++i) items[i] = x[i * step];
      packed = Packed<T, kCount>::of(items);
    } else {
      packed = Packed<T, kCount>::load(x);
    }
  }
  ACCY_FN Acc item(int i) const { return cast<Acc>(packed.unpack()[i % kCount]); }

  Packed<T, kCount> packed;
};

template <class... In>
struct AllLoaded : Loaded<In>... {};

template <class... In>
ACCY_FN void map_packs(const Args& args, Index first, Index total, List<In...> /*inputs*/) {
  Out* const out = static_cast<Out*>(args.data[kOut]);
  const auto& steps = args.row.strides;
  [[maybe_unused]] AllLoaded<In...> loaded[kUnroll] = {};
  Out* targets[kUnroll] = {};
#pragma unroll
  for (int u = 0; u < kUnroll; ++u) {
    if (first + u * kThreads >= total) break;
    const auto at = args.packs.at(first + u * kThreads);
    if (kWidth > 1 && at[kOut + 1] + kWidth > args.row.sizes[0]) {
#pragma unroll 1
      for (int i = 0; i < args.row.sizes[0] - at[kOut + 1]; ++i) {
        out[at[kOut] + i] = cast<Out>(apply<Acc>(
            cast<Acc>(In::in(args.data)[at[In::kNumber] + i * steps[In::kNumber][0]])...));
      }
      continue;
    }
    targets[u] = out + at[kOut];
    (static_cast<Loaded<In>&>(loaded[u]).load(In::in(args.data) + at[In::kNumber],
                                              steps[In::kNumber][0]),
     ...);
  }
#pragma unroll
  for (int u = 0; u < kUnroll; ++u) {
    if (targets[u] == nullptr) continue;
    Pack<Out, kWidth> results;
#pragma unroll
    for (int i = 0; i < kWidth; ++i) {
      results[i] = cast<Out>(apply<Acc>(static_cast<const Loaded<In>&>(loaded[u]).item(i)...));
    }
    Packed<Out, kWidth>::of(results).store(targets[u]);
  }
}

ACCY_KERNEL(kThreads) {
  const Index total = args.packs.count();
  constexpr int kPerBlock = kThreads * kUnroll;
  for (Index first = Index(blockIdx.x) * kPerBlock + threadIdx.x; first < total;
       first += Index(gridDim.x) * kPerBlock) {
    map_packs(args, first, total, Inputs{});
  }
}
