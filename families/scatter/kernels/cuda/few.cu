// Scatters a short list in one launch. A warp takes one index, and kItems * 32 elements of its
// slice. It reads the whole list, 32 indices at a time, to find the repeats of its key. If an
// earlier one has the key, it stops; otherwise it joins them all, in order. A bad index is skipped,
// and refused.
//
// Args:   `slice` walks the values and out.
// Limits: the work grows with the square of the list's length.
#include "families/common/kernels/carry.hpp"
#include "families/scatter/kernels/cuda/indices.cuh"

using given::Acc, given::Out;  // the type of totals, and out's
using given::kItems;           // the elements of a lane

// A bit for each of the 32 indices from `first` on that have this key.
ACCY_FN u32 repeats_from(const Args& args, Index first, Index key) {
  const Index position = first + threadIdx.x % kWarp;
  return __ballot_sync(kAllLanes, position < args.count && key_at(args, position) == key);
}

ACCY_FN void join_repeats(const Args& args, Index position, Index first_element) {
  const Index key = key_at(args, position);
  if (key == args.keys) return refuse_index(args, position);
  Index first = 0;
  u32 repeats;
#pragma unroll 1
  while ((repeats = repeats_from(args, first, key)) == 0) first += kWarp;
  if (first + __ffs(repeats) - 1 != position) return;

  // Lanes past the slice's end repeat its last element, but neither read out nor write it.
  const Index elements = args.slice.count();
  const auto inside = [&](int i) { return first_element + i * kWarp < elements; };
  Index sources[kItems];
  Out* targets[kItems];
  Carry<Acc> totals[kItems] = {};
#pragma unroll
  for (int i = 0; i < kItems; ++i) {
    const auto at = args.slice.at(lesser(first_element + i * kWarp, elements - 1));
    sources[i] = at[0];
    targets[i] = args.out + key * args.out_step + at[1];
    if (inside(i)) totals[i] = Carry<Acc>::of(cast<Acc>(*targets[i]));
  }
#pragma unroll 1
  for (; first < args.count; repeats = repeats_from(args, first += kWarp, key)) {
#pragma unroll 1
    for (; repeats != 0; repeats &= repeats - 1) {
      const auto* const row = args.values + (first + __ffs(repeats) - 1) * args.value_step;
#pragma unroll
      for (int i = 0; i < kItems; ++i) {
        totals[i] = totals[i].then(cast<Acc>(row[sources[i]])).settled();
      }
    }
  }
#pragma unroll
  for (int i = 0; i < kItems; ++i) {
    if (inside(i)) *targets[i] = cast<Out>(totals[i].value());
  }
}

ACCY_KERNEL(kThreads, 1) {
  const Index lanes = ceil_div(args.slice.count(), kItems * kWarp) * kWarp;  // for each index
  for_each_element(args.count, lanes, [&](Index position, Index lane) {
    join_repeats(args, position, lane / kWarp * kWarp * kItems + lane % kWarp);
  });
}
