// Checks every index, and only then gathers, row after row in the order of the output.
//
// Args: those of for_each_row, whose walks are over x, the indices and out. The indices are
// contiguous.
#include "families/common/kernels/cpu_quantized.hpp"
#include "families/common/kernels/cpu_row.hpp"
#include "families/common/kernels/cpu_search.hpp"

using given::In, given::Out;
using given::kStream;      // whether stores bypass the caches
using given::kVector;      // whether one index selects a whole row, contiguous on both sides
using given::StoredIndex;  // the indices' type

// No prefetcher can guess the next row, so the start of a later one is fetched.
constexpr Index kRowsAhead = 8;
constexpr Index kPrefetchedBytes = 4 * kCacheLine;

template <class Start>
ACCY_FN void gather_row(const Args& args, Start start, Index row, Index count) {
  // The offset in x that an index selects. A negative one counts from the end.
  const auto selected = [&](Index index) {
    return (index + (index >> 63 & args.axis_size)) * args.axis_stride;
  };
  const auto& strides = args.plane.strides;
  const Pointer<In> x = Pointer<In>{args.x} + start(0);
  const StoredIndex* const indices = args.indices + start(1);
  Out* const out = args.out + start(2);
  if constexpr (kVector) {
    const Index ahead = row + kRowsAhead < args.plane.sizes[0] ? kRowsAhead : 0;
    const u8* const later =
        address_of(x + ahead * strides[0][0] + selected(indices[ahead * strides[1][0]]));
#pragma nounroll
    for (Index at = 0; at < lesser<Index>(kPrefetchedBytes, bytes_for<In>(count));
         at += kCacheLine) {
      __builtin_prefetch(later + at);
    }
    copy_row<kStream>(x + selected(*indices), out, count);
  } else {
#pragma clang loop vectorize(disable) unroll(disable)
    for (Index i = 0; i < count; ++i) {
      out[i * strides[2][1]] =
          cast<Out>(x[i * strides[0][1] + selected(indices[i * strides[1][1]])]);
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
  for_each_row<kStream>(host, args, [](const auto&... row) { gather_row(row...); });
}
