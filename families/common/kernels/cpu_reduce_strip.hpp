// A strip of neighbouring totals that grow side by side, a row of elements at a time. Rows are
// joined in order, up to eight at a time.
#pragma once

#include "families/common/kernels/carry.hpp"
#include "families/common/kernels/cpu_reduce_group.hpp"
#include "families/common/kernels/cpu_vector.hpp"

using given::kAssociative;     // whether rows may be joined to each other first
using given::kProductInParts;  // whether the totals are only parts of a floating product
using given::Out;              // of the results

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

// The totals after that many more rows. A floating product takes them one by one, as a loop would.
template <int Rows, int N, class T>
ACCY_FN VecOf<Acc, N> extend_down(VecOf<Acc, N> totals, const T* x, Index step) {
  if constexpr (kAssociative && !kFloatProduct)
    return combine(totals, total_down<Rows, N>(x, step));
#pragma unroll
  for (int row = 0; row < Rows; ++row) {
    const VecOf<Acc, N> elements = load_as<Acc, N>(x + row * step);
    totals = kProductInParts ? combine_in_group(totals, elements) : combine(totals, elements);
  }
  return totals;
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
          [&]<int N>(Index c) { return extend_down<Rows, N>(load<N>(totals + c), x + c, step); },
          keep);
    }
  };
  // One core reads many streams faster than few.
  add_groups.template operator()<8>();
  add_groups.template operator()<2>();
  add_groups.template operator()<1>();
}

// The additions to a total before its Carry is settled: half the usual, since one strip's results
// may be the rows of another.
constexpr Index kMostAdditions = kChain / 2;
// Up to so many rows, add_rows is accurate enough without a Strip.
constexpr Index kFewRows = 8 * kMostAdditions;

// Totals of any number of rows, for up to Capacity columns. A floating sum has a Carry for each,
// whose high halves are touched only once there are many rows.
template <int Capacity>
class Strip {
 public:
  ACCY_FN Strip(Acc* totals, Index columns) : totals_(totals), columns_(columns) {}

  template <class T>
  ACCY_FN void add(const T* x, Index step, Index rows) {
#pragma nounroll
    while (rows > 0) {
      if (kFloatSum && additions_ >= kMostAdditions) [[unlikely]]
        settle();
      const Index taken = kFloatSum ? lesser(rows, 8 * (kMostAdditions - additions_)) : rows;
      add_rows(totals_, additions_ == 0, x, step, taken, columns_);
      additions_ += taken / 8 + lesser<Index>(taken % 8, 4);
      x += taken * step;
      rows -= taken;
    }
  }

  // Leaves the results in the totals.
  ACCY_FN void finish() {
    if (kFloatSum && settled_)
      add_rows(totals_, false, static_cast<const Acc*>(highs_), 0, 1, columns_);
  }

 private:
  [[gnu::noinline]] void settle() {
    for_columns(
        columns_,
        [&]<int N>(Index c) {
          using V = VecOf<Acc, N>;
          return Carry<V>{load<N>(totals_ + c), settled_ ? load<N>(highs_ + c) : no_term<V>()}
              .settled();
        },
        [&](Index c, auto carry) {
          store(totals_ + c, carry.low);
          store(highs_ + c, carry.high);
        });
    settled_ = true;
    additions_ = 1;
  }

  Acc* const totals_;
  const Index columns_;
  Index additions_ = 0;  // about how many additions each total has had since it was settled
  bool settled_ = false;
  alignas(kCacheLine) Acc highs_[kFloatSum ? Capacity : 1];
};

[[gnu::noinline]] static void write_totals(const Acc* totals, Out* out, Index step, Index columns) {
  if (step == 1) {
    return for_columns(
        columns, [&]<int N>(Index c) { return load<N>(totals + c); },
        [&](Index c, auto vector) { store_as(out + c, vector); });
  }
#pragma clang loop vectorize(disable) unroll(disable)
  for (Index c = 0; c < columns; ++c) out[c * step] = cast<Out>(totals[c]);
}
