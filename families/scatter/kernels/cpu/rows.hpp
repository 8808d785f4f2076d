// The rows that the CPU's kernels join.
//
// Args: `planes` walks the values and out. Within a plane, their rows lie `value_step` and
// `out_step` apart, and a row's `columns` elements lie `value_column` and `out_column` apart.
#pragma once

#include "families/common/kernels/cpu_vector.hpp"
#include "families/common/kernels/cursor.hpp"
#include "families/scatter/kernels/cpu/indices.hpp"

using given::Acc, given::combine;  // the type of totals, and the operator on it
using given::In, given::Out;
using given::kRows;  // whether a row has more than one element

// Calls visit(to[...], from[...]) for each of a row's elements. The two rows do not overlap.
template <class To, class From, class Visit>
ACCY_FN void for_row(To* __restrict to, Index to_step, From* __restrict from, Index from_step,
                     Index columns, Visit visit) {
  if constexpr (!kRows) {
    visit(*to, *from);
  } else if (to_step == 1 && from_step == 1) {
#pragma clang loop interleave(disable) unroll(disable)
    for (Index c = 0; c < columns; ++c) visit(to[c], from[c]);
  } else {
#pragma clang loop vectorize(disable) unroll(disable)
    for (Index c = 0; c < columns; ++c) visit(to[c * to_step], from[c * from_step]);
  }
}

ACCY_FN void join_row(const Args& args, Out* out, const In* values) {
  for_row(out, args.out_column, values, args.value_column, args.columns, [](Out& total, In value) {
    total = cast<Out>(combine(cast<Acc>(total), cast<Acc>(value)));
  });
}

// No prefetcher can guess the next row, so kernels fetch the start of one this far down the list.
constexpr Index kRowsAhead = kRows ? 8 : 64;
// Kernels read so many indices before they store. Some processors hold a load back until the
// addresses of all earlier stores are known, and those come from loads of indices.
constexpr int kGroup = kRows ? 1 : 8;

template <class T>
ACCY_FN void prefetch_row(const T* row, Index columns) {
  const Index bytes = kRows ? lesser<Index>(columns * sizeof(T), 4 * kCacheLine) : 1;
#pragma nounroll
  for (Index at = 0; at < bytes; at += kCacheLine) {
    __builtin_prefetch(reinterpret_cast<const u8*>(row) + at);
  }
}

// The hardware's own prefetching of the list falls behind. With Bypass, the list leaves the outer
// caches to the rows that it is joined to.
template <bool Bypass = false>
ACCY_FN void prefetch_list(const Args& args, const In* values, Index i) {
  if constexpr (!kRows) {
    constexpr Index kAhead = 256;
    __builtin_prefetch(args.indices + i + kAhead, 0, Bypass ? 0 : 3);
    __builtin_prefetch(values + (i + kAhead) * args.value_step, 0, Bypass ? 0 : 3);
  }
}

// Calls visit(args, plane, its number, part) for that many parts of each plane, in `tasks` tasks.
template <class Visit>
ACCY_FN void for_each_part(const Args& shared, const Host& host, Index parts, Visit visit) {
  const Index items = shared.planes.count() * parts;
  const Index share = ceil_div(items, shared.tasks);
  host.parallel_for(ceil_div(items, share), [&](Index task) {
    const Args args = shared;  // stores cannot alias a local
    Index number = task * share / parts;
    Index part = task * share % parts;
    Cursor plane(shared.planes, number);
#pragma nounroll
    for (Index left = lesser(share, items - task * share); left > 0; --left) {
      [[clang::always_inline]] visit(args, plane, number, part);
      if (++part < parts) continue;
      part = 0;
      ++number;
      plane.next();
    }
  });
}
