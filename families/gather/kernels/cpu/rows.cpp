// Checks every index, and only then writes. Each task takes an equal run of the elements in the
// output's order. With kVector, one index selects a whole row, contiguous on both sides.
//
// Walks are over x, the indices and out. The indices are contiguous.
#include "families/common/kernels/cpu_search.hpp"
#include "families/common/kernels/cursor.hpp"
#include "families/copy/kernels/cpu_plain_row.hpp"

// No prefetcher can guess the next row, so the start of a later one is fetched.
constexpr Index kRowsAhead = 8;
constexpr Index kPrefetchedBytes = 4 * kCacheLine;

ACCY_FN void gather_run(const Args& shared, Index first, Index left) {
  const Args args = shared;  // stores cannot alias a local
  const auto selected = [&](Index index) {
    return (index + (index >> 63 & args.axis_size)) * args.axis_stride;
  };
  const Index rows = args.plane.sizes[0];
  const Index columns = args.plane.sizes[1];
  const auto& strides = args.plane.strides;
  Index column = first % columns;
  Index row = first / columns % rows;
  for (Cursor plane(shared.planes, first / columns / rows); left > 0; plane.next(), row = 0) {
    for (; row < rows && left > 0; ++row, column = 0) {
      const auto start = [&](int t) {
        return plane[t] + row * strides[t][0] + column * strides[t][1];
      };
      const In* const x = args.x + start(0);
      const Number* const indices = args.indices + start(1);
      Out* const out = args.out + start(2);
      const Index count = lesser(left, columns - column);
      left -= count;
      if constexpr (kVector) {
        const Index ahead = row + kRowsAhead < rows ? kRowsAhead : 0;
        const auto* const later = reinterpret_cast<const u8*>(
            x + ahead * strides[0][0] + selected(indices[ahead * strides[1][0]]));
#pragma nounroll
        for (Index at = 0; at < lesser<Index>(kPrefetchedBytes, count * sizeof(In));
             at += kCacheLine) {
          __builtin_prefetch(later + at);
        }
        copy_row(x + selected(*indices), out, count);
      } else {
#pragma clang loop vectorize(disable) unroll(disable)
        for (Index i = 0; i < count; ++i) {
          out[i * strides[2][1]] =
              cast<Out>(x[i * strides[0][1] + selected(indices[i * strides[1][1]])]);
        }
      }
    }
  }
}

ACCY_KERNEL() {
  const Index bad = find_first_bad(host, args.index_count, args.tasks, [&]<int N>(Index at) {
    const Vec<Index, N> indices = load_as<Index, N>(args.indices + at);
    return (indices < -args.axis_size) | (indices >= args.axis_size);
  });
  if (bad < args.index_count) {
    return host.refuse("indices holds {} at position {}, but axis {} of x has size {}",
                       args.indices[bad], bad, args.axis, args.axis_size);
  }
  host.parallel_for(args.tasks, [&](Index task) {
    const Index first = task * args.per_task;
    gather_run(args, first, lesser(args.per_task, args.elements - first));
    if constexpr (kStream) finish_streaming();
  });
}
