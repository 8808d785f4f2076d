#include "families/einsum/network.hpp"

#include <algorithm>
#include <numeric>

namespace accy::einsum {

Network::Network(std::span<const Index> sizes) : products_((sizes.size() + 7) / 8) {
  for (std::size_t label = 0; label < sizes.size(); ++label) {
    std::array<double, 256>& table = products_[label / 8];
    const int bit = 1 << (label % 8);
    table[0] = 1;
    for (int lower = 0; lower < bit; ++lower) {
      table[bit + lower] = table[lower] * double(sizes[label]);
    }
  }
}

std::vector<Factor> Network::factors(std::vector<Factor> leaves, const Factor& root,
                                     const Path& path) const {
  const int first = int(leaves.size());
  std::vector<Factor> all = std::move(leaves);
  for (const auto [a, b] : path) all.push_back({all[a].labels | all[b].labels});
  // A product keeps the labels that the root or a leaf outside it has.
  std::vector<Labels> outside(all.size(), root.labels);
  for (int made = int(all.size()) - 1; made >= first; --made) {
    const auto [a, b] = path[made - first];
    outside[a] = outside[made] | all[b].labels;
    outside[b] = outside[made] | all[a].labels;
    all[made].labels &= outside[made];
    all[made].held = made + 1 == int(all.size()) ? root.held : size(all[made].labels);
  }
  return all;
}

double Network::flops(const Path& path) const {
  const std::vector<Factor> all = factors(path);
  double total = 0;
  for (int made = count(); const auto [a, b] : path) {
    total += flops(all[a], all[b], all[made++].labels);
  }
  return total;
}

double Network::cost(const Path& path) const {
  const std::vector<Factor> all = factors(path);
  double total = 0;
  for (int made = count(); const auto [a, b] : path) total += cost(all[a], all[b], all[made++]);
  return total;
}

double Network::widest_step(const Path& path) const {
  const std::vector<Factor> all = factors(path);
  double widest = 0;
  for (int made = count(); const auto [a, b] : path) {
    widest = std::max(widest, all[a].held + all[b].held + all[made++].held);
  }
  return widest;
}

Path in_frugal_order(const Path& path, std::span<const Factor> factors) {
  const int count = int(path.size()) + 1;
  const int root = 2 * count - 2;
  // Of two subtrees, the one that frees more on finishing goes first (Sethi and Ullman, 1970).
  std::vector<double> peak(root + 1);
  const auto swaps = [&](int a, int b) {
    return peak[b] - factors[b].held > peak[a] - factors[a].held;
  };
  const auto measure = [&](const auto& self, int node) -> void {
    peak[node] = factors[node].held;
    if (node < count) return;
    auto [a, b] = path[node - count];
    self(self, a);
    self(self, b);
    if (swaps(a, b)) std::swap(a, b);
    peak[node] =
        std::max(peak[a], factors[a].held + std::max(peak[b], factors[b].held + peak[node]));
  };
  measure(measure, root);

  Path ordered;
  const auto emit = [&](const auto& self, int node) -> int {
    if (node < count) return node;
    std::array step = path[node - count];
    const int first = swaps(step[0], step[1]) ? 1 : 0;
    step[first] = self(self, step[first]);
    step[1 - first] = self(self, step[1 - first]);
    ordered.push_back(step);
    return count + int(ordered.size()) - 1;
  };
  emit(emit, root);
  return ordered;
}

Path by_position(const Path& path) {
  std::vector<int> list(path.size() + 1);
  std::iota(list.begin(), list.end(), 0);
  const auto place = [&](int factor) {
    return int(std::ranges::find(list, factor) - list.begin());
  };
  Path positions;
  for (int made = int(list.size()); const auto [a, b] : path) {
    positions.push_back({std::min(place(a), place(b)), std::max(place(a), place(b))});
    std::erase(list, a);
    std::erase(list, b);
    list.push_back(made++);
  }
  return positions;
}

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
