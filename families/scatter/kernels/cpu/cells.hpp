// Two layouts of a table that has a total for each element of one plane of out.
#pragma once

#include "families/scatter/kernels/cpu/rows.hpp"
#include "families/scatter/kernels/cpu/total.hpp"

using given::identity;  // identity<V>() of the operator
using given::kPacked;   // which layout

// What a cell starts as. For a floating sum that is -0, since 0 + -0 would lose the sign.
template <class T>
ACCY_FN T blank() {
  if constexpr (kFloatSum) {
    return -T{};
  } else {
    return identity<T>();
  }
}

class PlainTable {
 public:
  ACCY_FN PlainTable(const Args& args, u8* memory)
      : args_(args), cells_(reinterpret_cast<Total*>(memory)) {}

  ACCY_FN void clear() const {
#pragma clang loop interleave(disable) unroll(disable)
    for (Index i = 0; i < args_.keys * columns(); ++i) cells_[i] = Total::of(blank<Acc>());
  }
  ACCY_FN void prefetch(u64 key) const { prefetch_row(cells_ + key * columns(), columns()); }
  ACCY_FN void add(Index key, const In* row) const {
    for_row(cells_ + key * columns(), 1, row, args_.value_column, columns(),
            [](Total& cell, In value) { cell.add(cast<Acc>(value)); });
  }
  ACCY_FN Total at(Index key, Index column) const { return cells_[key * columns() + column]; }

 private:
  ACCY_FN Index columns() const { return kRows ? args_.columns : 1; }

  const Args& args_;
  Total* cells_;
};

// For sums in f64, where a table of Totals is twice as large as out and may miss the last cache. A
// line holds the plain sums of seven keys, and counts their terms. Every kTerms terms, a sum moves
// to the key's Total. Those lie behind the lines, and most are never touched.
//
// Needs: rows of one element; at most 2^30 keys.
template <class T>
class PackedTable {
 public:
  ACCY_FN PackedTable(const Args& args, u8* memory)
      : lines_(reinterpret_cast<Line*>(memory)), end_(lines_ + ceil_div(args.keys, kKeys)) {}

  ACCY_FN void clear() const {
#pragma clang loop vectorize(disable) unroll(disable)
    for (Line* line = lines_; line != end_; ++line) {
      *line = {};
      for (T& sum : line->sums) sum = blank<T>();
    }
  }
  ACCY_FN void prefetch(u64 key) const { __builtin_prefetch(lines_ + line_of(key)); }
  ACCY_FN void add(Index key, const In* value) const {
    Line& line = lines_[line_of(key)];
    const Index slot = key - line_of(key) * kKeys;
    line.sums[slot] += cast<T>(*value);
    if (++line.terms[slot] % kTerms != 0) [[likely]]
      return;
    totals()[key] = total(key, line.terms[slot] > kTerms);
    line.sums[slot] = blank<T>();
    line.terms[slot] = kTerms;
  }
  ACCY_FN WideSum<T> at(Index key, Index /*column*/) const {
    return total(key, lines_[line_of(key)].terms[key - line_of(key) * kKeys] >= kTerms);
  }

 private:
  static constexpr int kKeys = 7;
  static constexpr int kTerms = 64;  // as many as a Carry takes before it is settled

  struct alignas(kCacheLine) Line {
    T sums[kKeys];
    u8 terms[kKeys];  // in the sum, and kTerms more if the key has a Total
  };

  ACCY_FN static u64 line_of(u64 key) { return key * ceil_div(u64(1) << 32, kKeys) >> 32; }
  ACCY_FN WideSum<T>* totals() const { return reinterpret_cast<WideSum<T>*>(end_); }

  ACCY_FN WideSum<T> total(Index key, bool has_total) const {
    auto sum = WideSum<T>::of(lines_[line_of(key)].sums[key - line_of(key) * kKeys]);
    if (has_total) [[unlikely]] {
      WideSum<T> earlier = totals()[key];
      earlier.add(sum);
      return earlier;
    }
    return sum;
  }

  Line* lines_;
  Line* end_;
};

using Table = If<kPacked, PackedTable<Acc>, PlainTable>;
