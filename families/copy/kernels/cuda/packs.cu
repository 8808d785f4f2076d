// Maps packs of kWidth elements, neighbouring threads taking neighbours in the output. A thread
// issues the loads of kUnroll packs before its first store, to keep memory busy.
//
// Unless kWidth is 1, the rows of out and of `forward` inputs are contiguous and aligned to a pack.
// A thread writes only where it has read, so out may be any of the inputs.
//
// An `unaligned` input is contiguous too. Element by element, a warp would ask for each of its
// sectors kWidth times, so its packs are cut out of aligned words instead.
//
// Args: `data`, `row` and `packs` have an entry for each input, and then for out. `packs` has one
// more, the column at which a pack starts, which tells the short pack that ends a row.
#include "families/common/kernels/cuda_pack.cuh"
#include "families/common/kernels/inputs.hpp"

using given::apply;     // <Mapped>(each input's Value): the expression
using given::Inputs;    // a List of Input
using given::kOut;      // out's entry, which is the number of inputs
using given::kThreads;  // of a block
using given::kUnroll;   // the packs of a thread
using given::kWidth;    // the elements of a pack
using given::Mapped;    // the type of the expression's value
using given::Out;

// A pack of 16 bytes that lies across two aligned words. The second is the next lane's first.
struct Straddling {
  // Both words must lie in the row. `after` counts the elements from x to the row's end.
  static ACCY_FN bool fits(Index before, Index after) { return before > 0 && after >= 2 * kWidth; }

  ACCY_FN uint4 load(const void* x, Index after) {
    skew = reinterpret_cast<u64>(x) % sizeof(uint4);
    const auto* words = reinterpret_cast<const uint4*>(static_cast<const u8*>(x) - skew);
    has_second = threadIdx.x % kWarp == kWarp - 1 || after < 3 * kWidth;
    if (has_second) second = words[1];
    return words[0];
  }

  // The whole warp calls this. A lane that did not call load gets `first` back.
  ACCY_FN uint4 cut(uint4 first) const {
    const auto next = [&](u32 own, u32 part) {
      const u32 neighbours = __shfl_down_sync(kAllLanes, part, 1);
      return has_second ? own : neighbours;
    };
    u32 parts[] = {first.x,
                   first.y,
                   first.z,
                   first.w,
                   next(second.x, first.x),
                   next(second.y, first.y),
                   next(second.z, first.z),
                   next(second.w, first.w)};
    // Constant indices keep the parts in registers.
#pragma unroll
    for (int i = 0; i < 6; ++i) parts[i] = (skew & 8) != 0 ? parts[i + 2] : parts[i];
#pragma unroll
    for (int i = 0; i < 5; ++i) parts[i] = (skew & 4) != 0 ? parts[i + 1] : parts[i];
    const auto part = [&](int i) { return __funnelshift_r(parts[i], parts[i + 1], skew % 4 * 8); };
    return {part(0), part(1), part(2), part(3)};
  }

  uint4 second;
  u32 skew;
  bool has_second;
};

// One pack of one input, between its load and its use.
template <class In>
struct Loaded {
  using T = typename In::Type;
  static constexpr int kCount = In::kReading == Reading::broadcast ? 1 : kWidth;

  ACCY_FN void load(typename In::Pointer x, Index step, Index before, Index after) {
    if constexpr (In::kPosition || In::kReading == Reading::strided) {
      load_elements(x, step);
    } else if constexpr (In::kReading != Reading::unaligned) {
      packed = Packed<T, kCount>::load(x);
    } else if (Straddling::fits(before, after)) {
      packed.words[0] = straddling.load(x, after);
    } else {
      load_elements(x, 1);
    }
  }
  ACCY_FN void load_elements(typename In::Pointer x, Index step) {
    Pack<T, kCount> items;
#pragma unroll
    for (int i = 0; i < kCount; ++i) items[i] = x[i * step];
    packed = Packed<T, kCount>::of(items);
  }
  ACCY_FN void align() {
    if constexpr (In::kReading == Reading::unaligned)
      packed.words[0] = straddling.cut(packed.words[0]);
  }
  ACCY_FN auto item(int i) const { return cast<typename In::Value>(packed.unpack()[i % kCount]); }

  Packed<T, kCount> packed;
  Straddling straddling;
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
    const Index before = at[kOut + 1];
    const Index after = args.row.sizes[0] - before;
    if (kWidth > 1 && after < kWidth) {
#pragma unroll 1
      for (int i = 0; i < after; ++i) {
        out[at[kOut] + i] = cast<Out>(apply<Mapped>(cast<typename In::Value>(
            In::in(args.data)[at[In::kNumber] + i * steps[In::kNumber][0]])...));
      }
      continue;
    }
    targets[u] = out + at[kOut];
    (static_cast<Loaded<In>&>(loaded[u]).load(In::in(args.data) + at[In::kNumber],
                                              steps[In::kNumber][0], before, after),
     ...);
  }
#pragma unroll
  for (int u = 0; u < kUnroll; ++u) {
    (static_cast<Loaded<In>&>(loaded[u]).align(), ...);
    if (targets[u] == nullptr) continue;
    Pack<Out, kWidth> results;
#pragma unroll
    for (int i = 0; i < kWidth; ++i) {
      results[i] = cast<Out>(apply<Mapped>(static_cast<const Loaded<In>&>(loaded[u]).item(i)...));
    }
    Packed<Out, kWidth>::of(results).store(targets[u]);
  }
}

ACCY_KERNEL(kThreads) {
  const Index total = args.packs.count();
  constexpr int kPerBlock = kThreads * kUnroll;
  for (Index first = Index(blockIdx.x) * kPerBlock; first < total;
       first += Index(gridDim.x) * kPerBlock) {
    map_packs(args, first + threadIdx.x, total, Inputs{});
  }
}
