// Einsum's searches for a path beside opt_einsum's: the FLOPs of the paths, which opt_einsum counts
// for both sides, and the time from the equation and shapes to a path.
#include <algorithm>
#include <numeric>
#include <set>

#include "families/einsum/problem.hpp"
#include "families/einsum/search.hpp"
#include "tools/bench/peers/python.hpp"

namespace accy::bench {
namespace {

constexpr std::string_view kLabels =
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";
constexpr int kMostLabels = kLabels.size();

// The operands that each label joins. A label on one operand alone is in the output.
using Edges = std::vector<std::vector<int>>;

struct Network {
  // Each label has a size from `least` to `most`.
  Network(const Edges& edges, Generator& random, int least, int most) {
    std::vector<std::string> terms;
    std::string output;
    for (std::size_t i = 0; i < edges.size(); ++i) {
      const Index size = least + Index(random() % (most - least + 1));
      if (edges[i].size() == 1) output += kLabels[i];
      for (const std::size_t operand : edges[i]) {
        terms.resize(std::max(terms.size(), operand + 1));
        layouts.resize(terms.size(), {DType::f32, {}, {}});
        terms[operand] += kLabels[i];
        // The searches do not look at strides, so the tensors need not fit in memory.
        layouts[operand].shape.push_back(size);
        layouts[operand].strides.push_back(0);
      }
    }
    equation = joined(terms, ",") + "->" + output;
  }

  einsum::Path search(Strategy strategy) const {
    const einsum::Equation parsed(equation, layouts);
    std::vector<Operand> operands;
    operands.reserve(layouts.size() + 1);
    for (const Layout& layout : layouts) operands.push_back({layout});
    operands.push_back({Layout{DType::f32, parsed.output_shape(), parsed.output_shape()}});
    return einsum::by_position(
        find_path(einsum::Contraction(parsed, operands).network, {.strategy = strategy}));
  }

  // opt_einsum's search, or with a list for `optimize`, its account of that path.
  std::string in_opt_einsum(const std::string& optimize) const {
    std::string shapes;
    for (const Layout& layout : layouts) shapes += to_string(layout.shape) + ", ";
    return formatted("opt_einsum.contract_path('{}', {}shapes=True, optimize={})", equation, shapes,
                     optimize);
  }

  std::string equation;
  std::vector<Layout> layouts;
};

void count_flops(Contest& contest, const Network& network) {
  const auto flops = [&](const std::string& name, const std::string& optimize) {
    return in_python(
        {.name = name,
         .modules = "opt_einsum",
         .set_up = formatted("flops = {}[1].opt_cost", network.in_opt_einsum(optimize)),
         .run = "float(flops)",
         .measures_itself = true},
        1);
  };
  const auto ours = [&](const std::string& name, Strategy strategy) {
    std::string path;
    for (const auto [a, b] : network.search(strategy)) path += formatted("({}, {}),", a, b);
    return flops(name, formatted("[{}]", path));
  };
  contest.unit = "FLOP";
  contest.effort = {.sample_ns = 0, .fewest_rounds = 1, .most_rounds = 1};
  contest.accy = ours("accy", Strategy::automatic);
  contest.peers = {ours("accy's greedy", Strategy::greedy), ours("accy's beam", Strategy::beam),
                   ours("accy's anytime", Strategy::anytime)};
  if (network.layouts.size() <= 12) {
    contest.peers.push_back(ours("accy's optimal", Strategy::optimal));
    contest.peers.push_back(flops("opt_einsum's dp", "'dp'"));
  }
  for (Contender& peer : contest.peers) peer.apart = true;
  contest.peers.push_back(flops("opt_einsum's auto-hq", "'auto-hq'"));
}

void time_search(Contest& contest, const Network& network) {
  contest.accy.time = timed([&] { network.search(Strategy::automatic); });
}

void time_both_searches(Contest& contest, const Network& network) {
  time_search(contest, network);
  contest.peers.push_back(in_python({.name = "opt_einsum's auto-hq",
                                     .modules = "opt_einsum",
                                     .run = network.in_opt_einsum("'auto-hq'")},
                                    1));
  contest.peers.back().slow = true;
}

Problem network_problem(const std::string& kind, const std::string& name, const Network& network,
                        void (*set_up)(Contest&, const Network&)) {
  return {kind, name, [=](const Setting& /*setting*/) {
            auto contest = std::make_unique<Contest>();
            set_up(*contest, network);
            return contest;
          }};
}

// Operands in rows and columns, each joined to its neighbours.
Edges lattice(int rows, int columns) {
  Edges edges;
  for (int i = 0; i < rows * columns; ++i) {
    if ((i + 1) % columns != 0) edges.push_back({i, i + 1});
    if (i + columns < rows * columns) edges.push_back({i, i + columns});
  }
  return edges;
}

// Pairs the ends at random, until no edge is a loop or a repeat.
Edges regular_graph(int count, int degree, Generator& random) {
  std::vector<int> ends(count * degree);
  for (std::size_t i = 0; i < ends.size(); ++i) ends[i] = int(i) % count;
  std::set<std::vector<int>> edges;
  while (2 * edges.size() != ends.size()) {
    std::ranges::shuffle(ends, random);
    edges.clear();
    for (std::size_t i = 0; i < ends.size() && ends[i] != ends[i + 1]; i += 2) {
      edges.insert({std::min(ends[i], ends[i + 1]), std::max(ends[i], ends[i + 1])});
    }
  }
  return {edges.begin(), edges.end()};
}

// 33 of each kind, with 4 to 60 operands.
void add_seeded_networks(Problems& problems, void (*set_up)(Contest&, const Network&)) {
  Generator random(1);
  const auto between = [&](int least, int most) {
    return least + int(random() % (most - least + 1));
  };
  for (int i = 0; i < 33; ++i) {
    const auto add = [&](const char* kind, const Edges& edges, int largest_size) {
      const Network network(edges, random, 2, largest_size);
      const auto name = formatted("{} {}, of {} operands", kind, i, network.layouts.size());
      problems.push_back(network_problem(kind, name, network, set_up));
    };
    const int length = 4 + 56 * i / 32;
    Edges chain = lattice(1, length);
    chain.insert(chain.end(), {{0}, {length - 1}});
    add("chain", chain, 128);
    const int rows = between(2, 6);
    add("grid", lattice(rows, between(rows, (kMostLabels + rows) / (2 * rows - 1))), 8);
    const int degree = 3 + i % 2;
    add("regular", regular_graph(2 * between(degree - 1, kMostLabels / degree), degree, random), 6);
  }
}

void list_paths(Problems& problems) { add_seeded_networks(problems, count_flops); }

void list_searches(Problems& problems) {
  add_seeded_networks(problems, time_both_searches);

  // At the limits, and made to defeat the searches' pruning.
  Generator random(1);
  const auto add = [&](const std::string& name, int labels, int size, auto operands_of) {
    Edges edges(labels);
    for (int label = 0; label < labels; ++label) edges[label] = operands_of(label);
    problems.push_back(network_problem("hard", name, {edges, random, size, size}, time_search));
  };
  for (const auto& [count, share] :
       {std::pair{63, 63}, {63, 32}, {63, 4}, {18, 18}, {18, 9}, {18, 3}}) {
    std::vector<int> all(count);
    std::iota(all.begin(), all.end(), 0);
    add(formatted("{} operands, {} on each label", count, share), count == share ? 40 : 62, 2,
        [&, taken = share](int /*label*/) {
          std::ranges::shuffle(all, random);
          return std::vector(all.begin(), all.begin() + taken);
        });
  }
  add("outer product of 62 vectors", 62, 2, [](int i) { return std::vector{i}; });
  add("31 separate dot products", 31, 1000, [](int i) { return std::vector{i, i + 31}; });
  add("star of 62 vectors", 62, 2, [](int i) { return std::vector{i, 62}; });
}

const Registration kPaths({.name = "paths",
                           .about = "the FLOPs of einsum's paths, beside opt_einsum's",
                           .list = list_paths,
                           .on_request = true,
                           .threaded = false});
const Registration kSearches({.name = "searches",
                              .about = "the time to find those paths",
                              .list = list_searches,
                              .on_request = true,
                              .threaded = false});

}  // namespace
}  // namespace accy::bench
