// Subtree reconfiguration (Gray and Kourtis, 2021): the top few steps under a node are a small
// contraction of their own, which the exact search can solve. It mends a beam's short sight, and
// finds the outer products that pay.
#include <algorithm>

#include "families/einsum/search.hpp"

namespace accy::einsum {
namespace {

constexpr std::size_t kSubtreeLeaves = 8;
constexpr int kMostSweeps = 12;
// Of the whole path's cost. A subtree below it is not worth a search.
constexpr double kLeastShare = 1e-3;

class Tree {
 public:
  Tree(const Network& network, const Path& path)
      : network_(network),
        steps_(path),
        factors_(network.factors(path)),
        costs_(factors_.size()),
        changed_(factors_.size()),
        searched_(factors_.size(), -1) {
    for (int node = network.count(); node < int(factors_.size()); ++node) price(node);
  }

  // True if it improved anything.
  bool sweep() {
    double total = 0;
    for (const double cost : costs_) total += cost;
    const int before = rebuilds_;
    for (int node = network_.count(); node < int(factors_.size()); ++node) {
      rebuild(node, total * kLeastShare);
    }
    return rebuilds_ != before;
  }

  Path path() const { return in_frugal_order(steps_, factors_); }

 private:
  std::array<int, 2>& step(int node) { return steps_[node - network_.count()]; }

  void price(int node) {
    costs_[node] = network_.cost(factors_[step(node)[0]], factors_[step(node)[1]], factors_[node]);
  }

  void rebuild(int top, double least_cost) {
    // The subtree grows towards its dearest steps. An operand costs nothing.
    std::vector<int> leaves{top};
    std::vector<int> inner;
    double cost = 0;
    int newest = 0;
    while (leaves.size() < kSubtreeLeaves) {
      int& dearest = *std::ranges::max_element(leaves, {}, [&](int node) { return costs_[node]; });
      if (dearest < network_.count()) break;
      const int node = dearest;
      inner.push_back(node);
      cost += costs_[node];
      newest = std::max(newest, changed_[node]);
      dearest = step(node)[0];
      leaves.push_back(step(node)[1]);
    }
    if (leaves.size() < 3 || cost < least_cost || newest <= searched_[top]) return;
    searched_[top] = rebuilds_;

    std::vector<Factor> parts;
    parts.reserve(leaves.size());
    for (const int leaf : leaves) parts.push_back(factors_[leaf]);
    // The margin keeps rounding from passing for a gain.
    const auto better = exact_search(network_, parts, factors_[top], cost * (1 - 1e-9));
    if (!better) return;

    // The new steps take the old ones' numbers, the last of them the top's.
    parts = network_.factors(std::move(parts), factors_[top], *better);
    std::vector<int>& nodes = leaves;
    ++rebuilds_;
    for (const auto [a, b] : *better) {
      const int node = inner.back();
      inner.pop_back();
      step(node) = {nodes[a], nodes[b]};
      factors_[node] = parts[nodes.size()];
      nodes.push_back(node);
      price(node);
      changed_[node] = rebuilds_;
    }
  }

  const Network& network_;
  Path steps_;  // in no order, but with the root last
  std::vector<Factor> factors_;
  std::vector<double> costs_;
  // For each node, the count of rebuilds when its step last changed, and when it last was a top.
  std::vector<int> changed_;
  std::vector<int> searched_;
  int rebuilds_ = 0;
};

}  // namespace

Path refined(const Network& network, const Path& path) {
  Tree tree(network, path);
  for (int sweeps = 0; sweeps < kMostSweeps; ++sweeps) {
    if (!tree.sweep()) break;
  }
  return tree.path();
}

}  // namespace accy::einsum
