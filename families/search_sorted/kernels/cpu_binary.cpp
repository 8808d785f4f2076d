// Binary searches without branches. A batch takes each step together, so its probes are independent
// loads, and as many cache misses are in flight as the core allows.
//
// Invariant: a query's answer is one of the `places` from found[i] on.
// Args:      a row's keys are `step` apart.
#include "families/search_sorted/kernels/cpu_queries.hpp"

ACCY_KERNEL() {
  search_all(args, host, [length = args.length, step = args.step](Batch& batch) {
    const int size = batch.size;
    __builtin_memset(batch.found, 0, sizeof(batch.found));
    for (Index places = length + 1; places > 1; places -= places / 2) {
      const Index half = places / 2;
      const Sorted* const middle = batch.keys + (half - 1) * step;
#pragma clang loop vectorize(disable) unroll_count(2)
      for (int i = 0; i < size; ++i) {
        const bool below = code_of(middle[batch.found[i] * step]) < batch.targets[i];
        batch.found[i] += __builtin_unpredictable(below) ? half : 0;
      }
    }
  });
}
