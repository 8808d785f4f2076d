// What may run a call whose chosen kernel is not at hand. Loading takes the first of these that is,
// and packing sees to it that a bundle has a good one for every size.
#pragma once

#include <memory>
#include <vector>

#include "runtime/plan/analysis.hpp"

namespace accy {

// A candidate, with its kernels in one of their forms.
struct StandIn {
  Generality generality;
  std::shared_ptr<const Analysis> analysis;
  const Candidate* candidate;  // of that analysis

  bool is_last_resort() const { return candidate == &analysis->candidates().back(); }
};

// Each form of each candidate that the model may choose, least predicted time first; or with
// `only`, the forms of that candidate which give its very results. Ties go to the least general.
// The last resort comes last, unless it is the best.
std::vector<StandIn> stand_ins(const Analysis& analysis, const Candidate* only = nullptr);

}  // namespace accy
