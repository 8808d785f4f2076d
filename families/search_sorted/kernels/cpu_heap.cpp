// Searches a copy of the row's codes in Eytzinger's order, built for this call: a perfect binary
// tree in which node k has the children 2k and 2k + 1. A probe is then a comparison and an addition
// with its carry. The node that a search falls out at counts the codes below its target.
//
// Invariant: the nodes past the row's end have the highest code, which no target is above.
// Needs:     2^`depth` codes of `trees` for each row, whose keys are `step` apart.
// Limits:    nothing is prefetched, so rows beyond the nearest caches belong to the B+ tree.
#include "families/search_sorted/kernels/cpu_queries.hpp"

// Only an unsigned comparison sets the carry.
using Rank = Unsigned<sizeof(Code)>;
ACCY_FN Rank rank_of(Code code) { return Rank(code ^ kLowest<Code>); }

// The i-th node from the left is as high above the leaves as i has trailing zeros.
ACCY_FN void build(const Args& args, const Sorted* keys, Rank* heap, Index part, Index parts) {
  const Index size = Index(1) << args.depth;
  const Index share = ceil_div(size, parts);
#pragma clang loop vectorize(disable) unroll(disable)
  for (Index i = greater<Index>(part * share, 1); i < lesser(size, (part + 1) * share); ++i) {
    const Code code = i <= args.length ? code_of(keys[(i - 1) * args.step]) : kHighest<Code>;
    heap[(size + i) >> (__builtin_ctzll(i) + 1)] = rank_of(code);
  }
}

// Clang would take four instructions for these two.
ACCY_FN u64 child(u64 node, Rank key, const Rank& target) {
#ifdef __x86_64__
  asm("cmp %2, %1; adc %0, %0" : "+r"(node) : "r"(key), "m"(target) : "cc");
  return node;
#else
  return 2 * node + (key < target);
#endif
}

constexpr int kGroup = 8;  // the queries that descend together

// Out of line, so that it has every register.
[[gnu::noinline]] static void descend(const Rank* heap, Index depth, const Rank* targets,
                                      Index* found) {
  u64 nodes[kGroup];
  for (u64& node : nodes) node = 1;
#pragma nounroll
  for (Index level = depth; level > 0; --level) {
#pragma unroll
    for (int i = 0; i < kGroup; ++i) {
      nodes[i] = child(nodes[i], heap[nodes[i]], targets[i]);
    }
  }
#pragma unroll
  for (int i = 0; i < kGroup; ++i) found[i] = nodes[i] - (u64(1) << depth);
}

ACCY_KERNEL() {
  const auto heap_of = [&](Index row) {
    return static_cast<Rank*>(args.trees) + (row << args.depth);
  };
  prepare_rows(args, host, [&](Index row, const Sorted* keys, Index part, Index parts) {
    build(args, keys, heap_of(row), part, parts);
  });
  search_all(args, host, [&](Batch& batch) {
    Rank targets[kBatch];
    for (int i = 0; i < kBatch; ++i) targets[i] = rank_of(batch.targets[i]);
#pragma nounroll
    for (int i = 0; i < batch.size; i += kGroup) {
      descend(heap_of(batch.row), args.depth, targets + i, batch.found + i);
    }
  });
}
