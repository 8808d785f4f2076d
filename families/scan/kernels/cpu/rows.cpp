// Each row is swept from end to end by one thread.
#include "families/scan/kernels/cpu/sweep.hpp"

using given::kLengthBelow;  // a power of two that bounds the rows' length, or 0

// Far enough for memory to answer in time, and over the page ends where hardware stops fetching.
constexpr Index kAhead = kDirection * Index(2048 / sizeof(In));

ACCY_KERNEL() {
  const Index rows = args.rows.count();
  const Index per_task = ceil_div(rows, args.tasks);
  host.parallel_for(ceil_div(rows, per_task), [&](Index task) {
    const Args a = args;  // stores cannot alias a local
    const Index end = lesser(rows, (task + 1) * per_task);
    const auto seed = Carry<Acc>::of(identity<Acc>());
    const auto sweep_rows = [&](Index length) __attribute__((always_inline)) {
      for (Index row = task * per_task; row < end; ++row) {
        Sweep(a, row_at(a, row), 0, kSeedsRows ? &seed : nullptr).write(length, kAhead);
      }
    };
    // Floats take more care, which short rows would feel. Where the compiler sees that a row is too
    // short for blocks, it drops a sum's high half; and where it can count the vectors, their loop.
    const Index rest = a.length & (kWidth - 1);
    if constexpr (kLengthBelow == 0) {
      sweep_rows(a.length);
    } else if (a.length < kWidth) {
      sweep_rows(rest);
    } else if (a.length < 2 * kWidth) {
      sweep_rows(kWidth + rest);
    } else if (a.length < 3 * kWidth) {
      sweep_rows(2 * kWidth + rest);
    } else {
      sweep_rows(a.length & (kLengthBelow - 1));
    }
    if constexpr (kStream) finish_streaming();
  });
}
