// A binary search by each thread. All make the same number of probes, so a warp never diverges, and
// their first probes are the same few elements, which stay in the caches.
//
// Args: `rows` and `queries` step through sorted, x and out. A row has `length` keys, `step` apart.
#include "families/search_sorted/kernels/codes.hpp"

using given::kThreads;  // of a block
using given::Out;

ACCY_KERNEL(kThreads, 1) {
  const Index queries = args.queries.count();
  const Index count = args.rows.count() * queries;
  for (Index i = Index(blockIdx.x) * kThreads + threadIdx.x; i < count;
       i += Index(gridDim.x) * kThreads) {
    const Index row_number = i < queries ? 0 : Index(u64(i) / u64(queries));
    const auto row = args.rows.at(row_number);
    const auto query = args.queries.at(i - row_number * queries);
    const auto element = args.x[row[1] + query[1]];
    const Code target = code_of(element);
    Index first = 0;  // of the `places` that the answer may still be
    for (Index places = args.length + 1; places > 1; places -= places / 2) {
      const Code key = code_of(args.sorted[row[0] + (first + places / 2 - 1) * args.step]);
      if (key < target || (args.right && key == target)) first += places / 2;
    }
    args.out[row[2] + query[2]] = Out(place_of(element, first, args.length));
  }
}
