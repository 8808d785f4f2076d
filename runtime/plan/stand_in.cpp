#include "runtime/plan/stand_in.hpp"

#include <algorithm>
#include <functional>

namespace accy {

std::vector<StandIn> stand_ins(const Analysis& analysis, const Candidate* only) {
  const auto may_stand_in = [&](const Candidate& candidate) {
    if (only != nullptr) {
      return candidate.name == only->name && (candidate.reproducible || !only->reproducible);
    }
    // What a tuning or a check has ruled out in one form is not trusted in another.
    return !candidate.external && !analysis.is_ruled_out(candidate.name);
  };
  std::vector<StandIn> all;
  using enum Generality;
  for (const Generality generality : {none, any_size, any_size_and_alignment}) {
    const auto form = std::make_shared<const Analysis>(analysis.generalized(generality));
    for (const Candidate& candidate : form->candidates()) {
      if (candidate.unfit.empty() && may_stand_in(candidate)) {
        all.push_back({generality, form, &candidate});
      }
    }
  }
  std::ranges::stable_sort(all, {},
                           [](const StandIn& each) { return each.candidate->predicted_ns; });
  // By a model's quirk, another form of the last resort can seem to beat the call's own choice.
  const auto usual = std::ranges::find(all, none, &StandIn::generality);
  if (usual != all.end() && !(usual->is_last_resort() && all.front().is_last_resort())) {
    std::ranges::stable_partition(all, std::not_fn(&StandIn::is_last_resort));
  }
  return all;
}

}  // namespace accy
