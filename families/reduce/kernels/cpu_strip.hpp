// Neighbouring totals that grow side by side, a row of elements at a time, for Reduce and
// SegmentSum. Rows are joined in order. In, Acc, Out and combine are defined before it.
#pragma once

#include "families/common/kernels/cpu_vector.hpp"

// Calls compute<N>(column) for vectors that cover the columns, and write(column, vector) with each
// result. The last vector may overlap the one before, so it is computed first.
template <class Compute, class Write>
ACCY_FN void for_columns(Index columns, Compute compute, Write write) {
  constexpr int N = kLanes<Acc>;
  if (columns < N) {
#pragma clang loop vectorize(disable) unroll(disable)
    for (Index c = 0; c < columns; ++c) write(c, compute.template operator()<1>(c));
    return;
  }
  const auto last = compute.template operator()<N>(columns - N);
#pragma nounroll
  for (Index c = 0; c < columns - N; c += N) write(c, compute.template operator()<N>(c));
  write(columns - N, last);
}

template <int Rows, int N, class T>
ACCY_FN auto total_down(const T* x, Index step) {
  if constexpr (Rows == 1) {
    return load_as<Acc, N>(x);
  } else {
    return combine(total_down<Rows / 2, N>(x, step),
                   total_down<Rows / 2, N>(x + Rows / 2 * step, step));
  }
}

// Joins `rows` rows, `step` apart, to the totals. If those are `fresh`, there is at least one row.
template <class T>
[[gnu::noinline]] static void add_rows(Acc* totals, bool fresh, const T* x, Index step, Index rows,
                                       Index columns) {
  const auto keep = [&](Index c, auto vector) { store(totals + c, vector); };
  if (fresh) {
    for_columns(columns, [&]<int N>(Index c) { return load_as<Acc, N>(x + c); }, keep);
    x += step;
    --rows;
  }
  const auto add_groups = [&]<int Rows> {
#pragma nounroll
    for (; rows >= Rows; rows -= Rows, x += Rows * step) {
      for_columns(
          columns,
          [&]<int N>(Index c) {
            return combine(load<N>(totals + c), total_down<Rows, N>(x + c, step));
          },
          keep);
    }
  };
  // One core reads many streams faster than few.
  add_groups.template operator()<8>();
  add_groups.template operator()<2>();
  add_groups.template operator()<1>();
}

[[gnu::noinline]] static void write_totals(const Acc* totals, Out* out, Index step, Index columns) {
  if (step == 1) {
    return for_columns(
        columns, [&]<int N>(Index c) { return load<N>(totals + c); },
        [&](Index c, auto vector) { store_as(out + c, vector); });
  }
#pragma clang loop vectorize(disable) unroll(disable)
  for (Index c = 0; c < columns; ++c) out[c * step] = cast<Out>(totals[c]);
}
