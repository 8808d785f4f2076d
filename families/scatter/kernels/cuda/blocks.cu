// Totals one level of the tree: the blocks of `span` positions that hold one key.
#include "families/scatter/kernels/cuda/tree.cuh"

ACCY_KERNEL(kThreads, 1) {
  for_each_element(args.count / args.span, args.slice.count(), [&](Index block, Index element) {
    const Tree tree{args, element, args.slice.at(element)[0]};
    const Index first = block * args.span;
    if (!tree.has_one_key(first, args.span)) return;
    const Index below = args.span / kFanIn;
    auto total = Carry<Acc>::of(tree.term(first, below));
#pragma unroll 1
    for (int i = 1; i < kFanIn; ++i)
      total = total.then(tree.term(first + i * below, below)).settled();
    tree.total_of_block(first, args.span) = total.value();
  });
}
