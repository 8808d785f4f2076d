// Searches a static B+ tree, built for this call. Its leaves are the row itself, kWidth keys at a
// time. Each level above holds the last code of every node below, in nodes of one cache line. A
// vector comparison counts the codes of a node that are below the target, which names the child.
// A batch descends together, and prefetches each node a whole level ahead.
//
// Invariant: a level's last entry, and its padding, are the highest code. No target is above that,
//   so a search stays inside the tree even if the row is not sorted.
// Needs:     contiguous rows of at least kWidth keys; `nodes` cache lines of `trees` for each.
// Limits:    building reads the whole row, which few queries do not repay.
#include "families/common/kernels/cpu_vector.hpp"
#include "families/search_sorted/kernels/cpu_queries.hpp"

constexpr int kWidth = kCacheLine / sizeof(Code);
using Node = Vec<Code, kWidth>;

// From the level above the leaves up to the root.
struct Levels {
  int count = 0;
  Index entries[21];
  Index starts[21];  // in codes, from the start of a row's tree

  explicit Levels(Index length) {
    Index start = 0;
#pragma nounroll
    for (Index below = ceil_div(length, kWidth); below > 1; below = ceil_div(below, kWidth)) {
      entries[count] = below;
      starts[count++] = start;
      start += round_up(below, kWidth);
    }
  }
};

ACCY_FN Index count_below(Node codes, Code target) {
  const auto below = __builtin_convertvector(codes < target, Vec<bool, kWidth>);
  return __builtin_popcount(bit_cast<Unsigned<kWidth / 8>>(below));
}

// Writes one of `parts` parts of each level. They come straight from the row, so in any order.
ACCY_FN void build(const Levels& levels, const Sorted* keys, Code* tree, Index part, Index parts) {
  Index span = kWidth;  // the keys under an entry
  for (int level = 0; level < levels.count; ++level, span *= kWidth) {
    const Index last = levels.entries[level] - 1;
    const Index padded = round_up(levels.entries[level], kWidth);
    const Index share = ceil_div(padded, parts);
#pragma clang loop vectorize(disable) unroll(disable)
    for (Index i = part * share; i < lesser(padded, (part + 1) * share); ++i) {
      tree[levels.starts[level] + i] =
          i < last ? code_of(keys[(i + 1) * span - 1]) : kHighest<Code>;
    }
  }
}

ACCY_FN void descend(const Levels& levels, const Code* tree, Index length, Batch& batch) {
  const int size = batch.size;
  const Sorted* const keys = batch.keys;
  // found[i] is where the query's node starts in its level.
  __builtin_memset(batch.found, 0, sizeof(batch.found));
  const auto step_down = [&](int level, auto prefetch) {
    const Code* const codes = tree + levels.starts[level];
#pragma clang loop vectorize(disable) unroll_count(2)
    for (int i = 0; i < size; ++i) {
      const Index node = batch.found[i];
      batch.found[i] = (node + count_below(load<kWidth>(codes + node), batch.targets[i])) * kWidth;
      prefetch(batch.found[i]);
    }
  };
  for (int level = levels.count - 1; level > 0; --level) {
    const Code* const children = tree + levels.starts[level - 1];
    step_down(level, [=](Index child) { __builtin_prefetch(children + child); });
  }
  if (levels.count > 0) {
    step_down(0, [=](Index leaf) {
      __builtin_prefetch(keys + leaf);
      __builtin_prefetch(keys + leaf + kWidth - 1);  // a leaf need not be aligned
    });
  }
#pragma clang loop vectorize(disable) unroll_count(2)
  for (int i = 0; i < size; ++i) {
    const Index leaf = lesser(batch.found[i], length - kWidth);  // the last may overlap another
    const Node codes = code_of_raw(load_as<Key, kWidth>(keys + leaf));
    batch.found[i] = leaf + count_below(codes, batch.targets[i]);
  }
}

ACCY_KERNEL() {
  const Levels levels(args.length);
  const auto tree_of = [&](Index row) {
    return static_cast<Code*>(args.trees) + row * args.nodes * kWidth;
  };
  prepare_rows(args, host, [&](Index row, const Sorted* keys, Index part, Index parts) {
    build(levels, keys, tree_of(row), part, parts);
  });
  search_all(args, host,
             [&](Batch& batch) { descend(levels, tree_of(batch.row), args.length, batch); });
}
