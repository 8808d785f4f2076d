// The best scores so far of kWidth queries, each in its lane, in the order of a stable sort.
#pragma once

#include "families/matmul/kernels/cpu/output.hpp"

using given::kSmallest;  // whether the least scores are the best
using given::Out, given::kWidth;

// The scores of one point for neighbouring queries, rounded as c would hold them. Lanes past the
// last query repeat it.
class Scorer {
 public:
  ACCY_FN Scorer(const Args& args, const Product& product, Index query)
      : args_(args),
        product_(product),
        query_(lesser(query, args.n - 1)),
        count_(lesser<Index>(args.n - query_, kWidth)) {}

  ACCY_FN Sums operator()(Index point, Sums sums) const {
    return casts::between<Sum, Out>(Place{args_, product_, point, query_, count_}.result(sums));
  }

 private:
  const Args& args_;
  const Product& product_;
  Index query_;
  int count_;
};

// NaN is the greatest.
ACCY_FN auto is_better(Sums a, Sums b) {
  return kSmallest ? !(a >= b) && a == a : !(a <= b) && b == b;
}

struct Entry {
  using Points = Vec<Unsigned<sizeof(Sum)>, kWidth>;

  Sums score;
  Points point;

  ACCY_FN Entry unless(auto condition, const Entry& other) const {
    return {condition ? other.score : score, condition ? other.point : point};
  }
};

struct Ranking {
  Entry* entries;
  Index size;

  ACCY_FN Sums worst() const { return entries[size - 1].score; }

  // An insertion in every lane at once, with `filled` entries in use. Ties go to those that were
  // offered first.
  ACCY_FN void offer(const Entry& entry, Index filled) const {
    using Mask = decltype(is_better(entry.score, entry.score));
    Mask enters = filled < size ? Mask(-1) : is_better(entry.score, worst());
#pragma nounroll
    for (Index rank = lesser(filled, size - 1); any_lane(enters); --rank) {
      if (rank == 0) return void(entries[0] = entries[0].unless(enters, entry));
      const Entry above = entries[rank - 1];
      const Mask passes = is_better(entry.score, above.score);
      entries[rank] = entries[rank].unless(enters, entry).unless(passes, above);
      enters = passes;
    }
  }
};
