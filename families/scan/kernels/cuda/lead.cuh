// A thread's Lead: the total of all that precedes its elements, kept apart for each level of
// run.hpp. A Scanner starts from one, and gives the elements' results.
#pragma once

#include "families/common/kernels/cuda_partial.cuh"
#include "families/scan/kernels/run.hpp"

using Total = Run<Partial>;

// The total of a few dozen pieces at most, which may still be empty.
struct Prefix {
  Total run{};
  bool empty = true;

  ACCY_FN Prefix then(Total later) const { return {empty ? later : join(run, later), false}; }
};

// The total of any number.
struct LongPrefix {
  Carry<Partial> carry{};
  Mask<Partial> restarts = 0;
  bool empty = true;

  ACCY_FN LongPrefix then(Total later) const {
    return {empty ? Carry<Partial>::of(later.value) : join(carry, later).settled(),
            Mask<Partial>(restarts | later.restarts), false};
  }
  ACCY_FN Total total() const { return {carry.value(), restarts}; }
};

// The prefixes of Depth levels. A floating sum keeps a term for each, and any other joins them.
template <int Depth>
struct Lead {
  static constexpr int kTerms = kFloatSum && Depth > 0 ? Depth : 1;

  Partial terms[kTerms];  // innermost first
  bool empty;

  // With a level further in.
  ACCY_FN Lead<Depth + 1> then(Prefix inner) const {
    Lead<Depth + 1> lead;
    lead.empty = empty && inner.empty;
    if constexpr (kFloatSum) {
      const Partial none = no_term<Partial>();
      const Total run = inner.empty ? Total{none, 0} : inner.run;
      lead.terms[0] = run.value;
#pragma unroll
      for (int i = 0; i < Depth; ++i) lead.terms[i + 1] = if_restarts(run, none, terms[i]);
    } else {
      const Prefix outer{{terms[0], 0}, Depth == 0 || empty};
      lead.terms[0] = inner.empty ? terms[0] : outer.then(inner.run).run.value;
    }
    return lead;
  }

  ACCY_FN Lead<Depth + 2> then(LongPrefix inner) const {
    const Mask<Partial> none = 0;
    return then(Prefix{{inner.carry.high, inner.restarts}, inner.empty || !kFloatSum})
        .then(Prefix{{inner.carry.low, kFloatSum ? none : inner.restarts}, inner.empty});
  }
};

ACCY_FN Lead<0> no_lead() { return {{}, true}; }

// `total` may hold anything at a head, or if the element is the `first` of a run.
ACCY_FN Partial advance(Partial total, In element, bool head, bool first = false) {
  const Partial item = to_partial(element);
  if (kSeeded && head) return combine(to_partial(identity<Acc>()), item);
  return head || first ? item : combine(total, item);
}

// Gives the results of consecutive elements. The lead is empty only before a head.
template <int Depth>
class Scanner {
 public:
  Scanner() = default;
  ACCY_FN explicit Scanner(Lead<Depth> lead)
      : lead_(lead), total_(kFloatSum ? no_term<Partial>() : lead.terms[0]), restarted_(false) {
    inclusive_ = with_lead();
  }

  ACCY_FN Out next(In element, bool head) { return at(advance(total_, element, head), head); }

  // For a floating sum, whose totals within the thread may be known already.
  ACCY_FN Out at(Partial total, bool head) {
    const Partial before = inclusive_;
    total_ = total;
    restarted_ |= kSegmented && head;
    inclusive_ = with_lead();
    if constexpr (!kExclusive) return from_partial<Out>(inclusive_);
    return cast<Out>(head ? identity<Acc>() : from_partial<Acc>(before));
  }

  // For a thread that takes a whole row: the one term of its lead is the high half of a Carry.
  ACCY_FN void settle() {
    if constexpr (kFloatSum) {
      const Partial high = restarted_ ? no_term<Partial>() : lead_.terms[0];
      const Carry<Partial> carry = Carry<Partial>{total_, high}.settled();
      lead_.terms[0] = carry.high;
      total_ = carry.low;
      restarted_ = false;
    }
  }

 private:
  ACCY_FN Partial with_lead() const {
    if constexpr (!kFloatSum) return total_;
    Partial total = total_;
#pragma unroll
    for (const Partial& term : lead_.terms) total = combine(term, total);
    return restarted_ ? total_ : total;
  }

  Lead<Depth> lead_;
  Partial total_;
  Partial inclusive_;
  bool restarted_;
};
