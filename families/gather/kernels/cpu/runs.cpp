// Tasks mark the heads of their chunks with a bit each, the caller scans their counts, and tasks
// then write the runs of the set bits. Only the heads are read twice.
//
// Args: x is contiguous. `heads` is scratch, with a word for each 64 elements, as is `starts`, of
// `tasks` + 1.
#include "families/gather/kernels/runs.hpp"

constexpr int kWordBits = 64;

// For the elements from `first` on.
ACCY_FN u64 heads_from(const Bits* x, Index first, Index length) {
  u64 heads = 0;
  if (first > 0 && first + kWordBits <= length) {
    constexpr int N = greater(kLanes<Bits>, 16);
#pragma unroll
    for (int i = 0; i < kWordBits; i += N) {
      const auto differs = differ(load<N>(x + first + i - 1), load<N>(x + first + i));
      heads |= u64(bit_cast<Unsigned<N / 8>>(__builtin_convertvector(differs, Vec<bool, N>))) << i;
    }
    return heads;
  }
#pragma clang loop vectorize(disable) unroll(disable)
  for (Index i = first; i < lesser(first + kWordBits, length); ++i) {
    heads |= u64(i == 0 || differ(x[i - 1], x[i])) << (i - first);
  }
  return heads;
}

ACCY_KERNEL() {
  const Index words = ceil_div(args.length, kWordBits);
  const Index chunk = ceil_div(words, args.tasks);
  Index* const starts = args.starts;
  host.parallel_for(args.tasks, [&shared = args, words, chunk](Index task) {
    const Args args = shared;  // stores cannot alias a local
    Index count = 0;
#pragma nounroll
    for (Index word = task * chunk; word < lesser(words, (task + 1) * chunk); ++word) {
      const u64 heads =
          heads_from(reinterpret_cast<const Bits*>(args.x), word * kWordBits, args.length);
      args.heads[word] = heads;
      count += __builtin_popcountll(heads);
    }
    args.starts[task + 1] = count;
  });
  starts[0] = 0;
#pragma clang loop vectorize(disable) unroll(disable)
  for (Index task = 0; task < args.tasks; ++task) starts[task + 1] += starts[task];
  host.parallel_for(args.tasks, [&shared = args, words, chunk](Index task) {
    const Args args = shared;
    Index run = args.starts[task];
#pragma nounroll
    for (Index word = task * chunk; word < lesser(words, (task + 1) * chunk); ++word) {
#pragma nounroll
      for (u64 heads = args.heads[word]; heads != 0; heads &= heads - 1) {
        const Index position = word * kWordBits + __builtin_ctzll(heads);
        write_run(args, run++, args.x[position], position);
      }
    }
  });
  write_end(args, starts[args.tasks]);
}
