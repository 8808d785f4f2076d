#include "families/einsum/nest.hpp"

#include <algorithm>

namespace accy::einsum {

std::vector<Nest> nests_of(const Network& network, const Path& path, Labels sliced) {
  std::vector<Nest> nests;
  if (sliced == 0) return nests;
  const std::vector<Factor> factors = network.factors(path);
  for (int step = 0; step < std::ssize(path); ++step) {
    const auto [a, b] = path[step];
    Nest nest{(factors[a].labels | factors[b].labels) & sliced, {step}};
    if (nest.labels == 0) continue;
    std::erase_if(nests, [&](const Nest& other) {
      if ((other.labels & nest.labels) == 0) return false;
      nest.labels |= other.labels;
      nest.steps.insert(nest.steps.end(), other.steps.begin(), other.steps.end());
      return true;
    });
    std::ranges::sort(nest.steps);
    nests.push_back(std::move(nest));
  }
  return nests;
}

}  // namespace accy::einsum
