// Dynamic programming over the subsets of the leaves, each of which is split in every way. A subset
// that cannot be part of a path below the bound is never split, and in sparse networks most cannot.
#include "families/einsum/search.hpp"

namespace accy::einsum {

std::optional<Path> exact_search(const Network& network, std::span<const Factor> leaves,
                                 const Factor& root, double bound, double most_steps) {
  using Subset = std::uint32_t;
  const int count = int(leaves.size());
  const Subset all = (Subset{1} << count) - 1;

  std::vector<Labels> inside(all + 1);
  for (Subset set = 1; set <= all; ++set) {
    inside[set] = inside[set & (set - 1)] | leaves[std::countr_zero(set)].labels;
  }

  std::vector<double> costs(all + 1, HUGE_VAL);
  std::vector<double> held(all + 1);
  std::vector<Subset> splits(all + 1);
  for (Subset set = 1; set <= all; ++set) {
    if (std::has_single_bit(set)) {
      costs[set] = 0;
      held[set] = leaves[std::countr_zero(set)].held;
      continue;
    }
    const Labels needed = inside[all ^ set] | root.labels;
    const double size = network.size(inside[set] & needed);
    held[set] = set == all ? root.held : size;
    // Each element costs at least one operation to make, and one to use.
    double best = set == all ? bound : bound - size;
    if (size >= best) continue;

    most_steps -= double(Subset{1} << (std::popcount(set) - 1));
    if (most_steps < 0) return std::nullopt;

    // Leaving the lowest leaf out of `part` meets each split once.
    const Subset rest = set & (set - 1);
    for (Subset part = rest; part != 0; part = (part - 1) & rest) {
      const Subset other = set ^ part;
      const double before = costs[part] + costs[other];
      if (before + size >= best) continue;
      const double flops = network.flops(size, inside[part] & inside[other] & ~needed);
      const double cost = before + network.cost(flops, held[part] + held[other] + held[set]);
      if (cost >= best) continue;
      costs[set] = best = cost;
      splits[set] = part;
    }
  }
  if (costs[all] == HUGE_VAL) return std::nullopt;

  Path path;
  const auto unfold = [&](const auto& self, Subset set) -> int {
    if (std::has_single_bit(set)) return std::countr_zero(set);
    path.push_back({self(self, set ^ splits[set]), self(self, splits[set])});
    return count + int(path.size()) - 1;
  };
  unfold(unfold, all);
  return path;
}

}  // namespace accy::einsum
