// The thread at the start of each run of one key joins the run to out, in order. Each step takes
// the largest block that starts there and lies within the run, so a level costs under 2 * kFanIn
// steps.
//
// Args: `span` is that of the tree's top level, or 1 if there is no tree.
#include "families/scatter/kernels/cuda/tree.cuh"

using given::Out;

ACCY_KERNEL(kThreads, 1) {
  for_each_element(args.count, args.slice.count(), [&](Index first, Index element) {
    const Index key = args.sorted_keys[first];
    if (key == args.keys || (first > 0 && Index(args.sorted_keys[first - 1]) == key)) return;
    const auto at = args.slice.at(element);
    const Tree tree{args, element, at[0]};
    Out& out = args.out[key * args.out_step + at[1]];
    auto total = Carry<Acc>::of(cast<Acc>(out));
#pragma unroll 1
    do {
      Index span = 1;
#pragma unroll 1
      while (span < args.span && (first & (span * kFanIn - 1)) == 0 &&
             tree.has_one_key(first, span * kFanIn)) {
        span *= kFanIn;
      }
      total = total.then(tree.term(first, span)).settled();
      first += span;
    } while (first < args.count && Index(args.sorted_keys[first]) == key);
    out = cast<Out>(total.value());
  });
}
