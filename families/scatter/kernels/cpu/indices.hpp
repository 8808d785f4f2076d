// The list of a Scatter: `count` contiguous `indices` into an axis of `keys` slices.
#pragma once

#include "families/common/kernels/cpu_search.hpp"
#include "families/common/kernels/element.hpp"

// A valid index, counted from the front.
ACCY_FN Index key_of(Index index, Index keys) { return index + (index >> 63 & keys); }

// Whether one of the indices is out of range, and the call has been refused for the first such.
ACCY_FN bool refuses_indices(const Args& args, const Host& host) {
  const Index bad = find_first_bad(host, args.count, args.tasks, [&]<int N>(Index at) {
    const Vec<Index, N> indices = load_as<Index, N>(args.indices + at);
    return (indices < -args.keys) | (indices >= args.keys);
  });
  if (bad == args.count) return false;
  host.refuse("indices holds {} at position {}, but axis {} of out has size {}", args.indices[bad],
              bad, args.axis, args.keys);
  return true;
}
