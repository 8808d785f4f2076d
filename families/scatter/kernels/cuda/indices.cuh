// The list of a Scatter: `count` contiguous `indices` into an axis of `keys` slices.
#pragma once

using given::kThreads;  // of a block

// An index counted from the front, or `keys` for one that is out of range.
ACCY_FN Index key_at(const Args& args, Index position) {
  const Index index = args.indices[position];
  return Index(lesser(u64(index < 0 ? index + args.keys : index), u64(args.keys)));
}

// A template, since not every kernel's Args has a host.
template <class A>
ACCY_FN void refuse_index(const A& args, Index position) {
  args.host.refuse("indices holds {}, but axis {} of out has size {}", args.indices[position],
                   args.axis, args.keys);
}

// Calls visit(item, element) for that many elements of each item, with a thread for each.
template <class Visit>
ACCY_FN void for_each_element(Index items, Index elements, Visit visit) {
#pragma unroll 1
  for (Index i = Index(blockIdx.x) * kThreads + threadIdx.x; i < items * elements;
       i += Index(gridDim.x) * kThreads) {
    const Index item = elements == 1 ? i : Index(u64(i) / u64(elements));
    visit(item, i - item * elements);
  }
}
