// How a CPU kernel checks its data before it writes anything.
#pragma once

// The first position below `count` that is bad, or else `count`. is_bad<N>(position) compares a
// vector of N positions.
template <class IsBad>
ACCY_FN Index find_first_bad(const Host& host, Index count, Index most_tasks, IsBad is_bad) {
  constexpr int N = kLanes<Index>;
  constexpr Index kBlock = 16 * N;
  const Index per_task = greater<Index>(ceil_div(count, most_tasks), 1 << 15);
  Index found = count;
  host.parallel_for(ceil_div(count, per_task), [&](Index task) {
    Index at = task * per_task;
    const Index end = lesser(count, at + per_task);
    for (; at + kBlock <= end; at += kBlock) {
      auto any = is_bad.template operator()<N>(at);
#pragma unroll 3
      for (Index i = N; i < kBlock; i += N) any |= is_bad.template operator()<N>(at + i);
      if (__builtin_reduce_or(any) != 0) break;
    }
#pragma clang loop vectorize(disable) unroll(disable)
    while (at < end && is_bad.template operator()<1>(at)[0] == 0) ++at;
    if (at < end) __atomic_fetch_min(&found, at, __ATOMIC_RELAXED);
  });
  return found;
}
