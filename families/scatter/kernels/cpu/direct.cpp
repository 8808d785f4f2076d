// Checks every index, and then joins each row of values to out, in the order of the list.
//
// The rows of a plane are dealt out to `owners` tasks, a power of two, in turns of 2^`owned_shift`
// rows. Each owner reads the whole list and picks out its own, so a row's order is never changed.
//
// Limits: each join is rounded to out's type, and a floating sum is not compensated.
#include "families/scatter/kernels/cpu/rows.hpp"

// Joins the rows at position(0), position(1) and so on.
template <class Position>
ACCY_FN void join_rows(const Args& args, const In* values, Out* out, Index count,
                       Position position) {
  const auto row_of = [&](Index i) {
    return out + key_of(args.indices[position(i)], args.keys) * args.out_step;
  };
  const auto join = [&](Out* row, Index i) {
    join_row(args, row, values + position(i) * args.value_step);
  };
  Index i = 0;
#pragma nounroll
  for (; i + kGroup + kRowsAhead <= count; i += kGroup) {
    prefetch_list(args, values, position(i));
    Out* rows[kGroup];
#pragma unroll
    for (int j = 0; j < kGroup; ++j) {
      prefetch_row(row_of(i + j + kRowsAhead), args.columns);
      rows[j] = row_of(i + j);
    }
#pragma unroll
    for (int j = 0; j < kGroup; ++j) join(rows[j], i + j);
  }
#pragma clang loop vectorize(disable) unroll(disable)
  for (; i < count; ++i) join(row_of(i), i);
}

ACCY_FN void join_owned(const Args& args, const In* values, Out* out, Index owner) {
  constexpr Index kBlock = 2048;
  for (Index first = 0; first < args.count; first += kBlock) {
    u16 owned[kBlock];
    Index count = 0;
    const Index size = lesser(kBlock, args.count - first);
#pragma clang loop vectorize(disable) unroll_count(2)
    for (Index i = 0; i < size; ++i) {
      const Index turn = key_of(args.indices[first + i], args.keys) >> args.owned_shift;
      owned[count] = u16(i);
      count += (turn & (args.owners - 1)) == owner;
    }
    join_rows(args, values, out, count, [&](Index i) { return first + owned[i]; });
  }
}

ACCY_KERNEL() {
  if (refuses_indices(args, host)) return;
  for_each_part(args, host, args.owners,
                [](const Args& args, const auto& plane, Index, Index owner) {
                  const In* const values = args.values + plane[0];
                  Out* const out = args.out + plane[1];
                  if (args.owners > 1) return join_owned(args, values, out, owner);
                  join_rows(args, values, out, args.count, [](Index i) { return i; });
                });
}
