// Dynamic programming up the tree. Each step keeps its few best ways, which differ in the result's
// layout, so the next step can prefer a dearer way that spares it a copy.
#include "families/einsum/arrangement.hpp"

#include <algorithm>

namespace accy::einsum {
namespace {

constexpr std::size_t kWaysKept = 4;
// What Aim::memory charges for each element of a buffer that a step could do without.
constexpr double kShunnedElementNs = 1e9;

struct Way {
  Product product;
  std::array<int, 2> after{};  // the way of each of the step's factors
  double ns = 0;               // of the whole subtree
  double score = 0;
};

// A factor as a step could read it.
struct Reading {
  Product::Input input;
  int way;
  double ns;
  double score;
};

void add_distinct(std::vector<Dims>& orders, Dims order) {
  if (std::ranges::find(orders, order) == orders.end()) orders.push_back(std::move(order));
}

class Arranger {
 public:
  Arranger(const Contraction& contraction, const Estimator& estimator, const Path& path, Aim aim,
           const std::map<int, View>& settled)
      : contraction_(contraction),
        network_(contraction.network),
        estimator_(estimator),
        path_(path),
        settled_(settled),
        extra_ns_(aim == Aim::memory ? kShunnedElementNs : 0),
        factors_(network_.factors(path)),
        root_(int(factors_.size()) - 1),
        users_(factors_.size()),
        ways_(factors_.size()) {
    for (int made = network_.count(); const auto [a, b] : path) {
      users_[a] = {made, b};
      users_[b] = {made++, a};
    }
  }

  Arrangement arrange() {
    Arrangement arrangement;
    for (int operand = 0; operand < network_.count(); ++operand) {
      ways_[operand] = {operand_way(operand)};
      arrangement.operands.push_back(ways_[operand][0].product.result);
    }
    for (int node = network_.count(); node <= root_; ++node) find_ways(node);

    arrangement.products.resize(path_.size());
    std::vector<int> chosen(factors_.size());
    for (int node = root_; node >= network_.count(); --node) {
      Way& way = ways_[node][chosen[node]];
      way.product.ns = way.ns;
      for (const int side : {0, 1}) {
        const int factor = step(node)[side];
        chosen[factor] = way.after[side];
        if (factor >= network_.count()) way.product.ns -= ways_[factor][way.after[side]].ns;
      }
      arrangement.products[node - network_.count()] = std::move(way.product);
    }
    return arrangement;
  }

 private:
  struct User {
    int node = 0;
    int partner = 0;
  };

  const std::array<int, 2>& step(int node) const { return path_[node - network_.count()]; }
  Labels labels(int node) const { return factors_[node].labels; }
  View intermediate(const Dims& order) const {
    return contraction_.dense(contraction_.accumulator, order);
  }
  double extra_ns(const View& buffer) const { return extra_ns_ * network_.size(buffer.labels); }

  Way operand_way(int operand) const {
    const View& given = contraction_.inputs[operand];
    if (given.labels == labels(operand)) return {{.result = given}};
    const View summed = intermediate(given.order(labels(operand)));
    const double ns = estimator_.transfer_ns(given, summed);
    return {.product = {.result = summed}, .ns = ns, .score = ns};
  }

  std::vector<Reading> in_place_readings(int factor) const {
    std::vector<Reading> readings;
    for (const Way& way : ways_[factor]) {
      readings.push_back({{way.product.result}, int(readings.size()), way.ns, way.score});
    }
    return readings;
  }

  // Copies of a factor as a batch of dense matrices, either way round.
  void add_copies(int node, int side, DType dtype, const Dims& depth,
                  std::vector<Reading>& readings) const {
    const int factor = step(node)[side];
    const Labels partner = labels(step(node)[1 - side]);
    const Way& way = ways_[factor][0];
    const View& source = way.product.result;
    const View& model = node == root_ ? contraction_.out : source;
    const Dims batch = model.order(source.labels & partner & labels(node));
    const Dims free = model.order(source.labels & ~partner);
    for (const Dims& order :
         {concatenated({batch, free, depth}), concatenated({batch, depth, free})}) {
      View copy = contraction_.dense(dtype, order);
      const auto same = [&](const Reading& reading) { return reading.input.view == copy; };
      if (copy == source || (!readings.empty() && same(readings.back()))) continue;
      const double ns = estimator_.transfer_ns(source, copy);
      const double score = way.score + ns + extra_ns(copy);
      readings.push_back({{std::move(copy), true}, 0, way.ns + ns, score});
    }
  }

  // The layouts that Matmul writes best: each factor's longest run is an axis of the matrices.
  std::vector<Dims> matrix_orders(int node, const View& a, const View& b) const {
    const auto longest_run = [&](const View& factor, const View& partner) {
      const std::vector<Run> runs =
          contraction_.runs(factor.labels & ~partner.labels, factor, factor);
      return runs.empty() ? 0 : std::ranges::max_element(runs, {}, &Run::size)->labels;
    };
    const Labels m = longest_run(a, b);
    const Labels n = longest_run(b, a);
    const Dims batch =
        concatenated({a.order(a.labels & labels(node) & ~m), b.order(b.labels & ~a.labels & ~n)});
    std::vector<Dims> orders{concatenated({batch, a.order(m), b.order(n)})};
    add_distinct(orders, concatenated({batch, b.order(n), a.order(m)}));
    return orders;
  }

  // Adds the layouts that the next step reads best.
  void add_wished_orders(int node, std::vector<Dims>& orders) const {
    const auto [user, partner] = users_[node];
    const Labels summed = labels(node) & ~labels(user);
    // Two intermediates agree on the labels' own order, which a view without strides gives.
    const Dims depth = partner < network_.count() ? ways_[partner][0].product.result.order(summed)
                                                  : intermediate({}).order(summed);
    const bool last_order = (labels(node) & labels(user) & ~network_.output) == 0;
    std::vector<Dims> models = orders;
    if (last_order) add_distinct(models, contraction_.out.order(labels(node) & labels(user)));
    for (const Dims& model : models) {
      const Dims batch = filtered(model, labels(partner) & labels(user));
      const Dims free = filtered(model, ~labels(partner));
      add_distinct(orders, concatenated({batch, free, depth}));
      add_distinct(orders, summed == 0 ? model : concatenated({batch, depth, free}));
    }
  }

  void offer(int node, const Reading& a, const Reading& b, double ns, Product product) {
    double score = a.score + b.score + ns;
    if (product.draft) {
      const double finish = estimator_.transfer_ns(*product.draft, product.result);
      ns += finish;
      score += finish + extra_ns(*product.draft);
    }
    std::vector<Way>& ways = ways_[node];
    auto rival = std::ranges::find_if(
        ways, [&](const Way& way) { return way.product.result == product.result; });
    if (rival == ways.end() && ways.size() == kWaysKept) --rival;
    if (rival != ways.end()) {
      if (rival->score <= score) return;
      ways.erase(rival);
    }
    product.inputs = {a.input, b.input};
    ways.insert(std::ranges::upper_bound(ways, score, {}, &Way::score),
                {std::move(product), {a.way, b.way}, a.ns + b.ns + ns, score});
  }

  // Null if the step may choose its result's layout.
  const View* required_result(int node) const {
    if (node == root_) return &contraction_.out;
    const auto found = settled_.find(node - network_.count());
    return found == settled_.end() ? nullptr : &found->second;
  }

  std::vector<View> results(int node, std::vector<Dims> orders) const {
    if (const View* required = required_result(node)) return {*required};
    add_wished_orders(node, orders);
    std::vector<View> views;
    views.reserve(orders.size());
    for (const Dims& order : orders) views.push_back(intermediate(order));
    return views;
  }

  void offer_maps(int node, const Reading& a, const Reading& b) {
    const bool a_leads = network_.size(a.input.view.labels) >= network_.size(b.input.view.labels);
    const View& large = (a_leads ? a : b).input.view;
    const View& small = (a_leads ? b : a).input.view;
    const Dims added = small.order(small.labels & ~large.labels);
    if ((large.labels & ~labels(node)) == 0) {
      std::vector<Dims> orders{concatenated({added, large.order()})};
      add_distinct(orders, concatenated({large.order(), added}));
      for (View& result : results(node, std::move(orders))) {
        const double ns = estimator_.sweep_ns(result, {&large, &small});
        offer(node, a, b, ns, {.result = std::move(result)});
      }
    } else if (added.empty()) {
      // Multiplying first and summing after suits sums that are short, or along an outer axis.
      const View terms = intermediate(large.order());
      const View* required = required_result(node);
      offer(node, a, b, estimator_.sweep_ns(terms, {&large, &small}),
            {.draft = terms,
             .result = required ? *required : intermediate(large.order(labels(node)))});
    }
  }

  void offer_matmuls(int node, const Reading& a, const Reading& b) {
    const View& left = a.input.view;
    const View& right = b.input.view;
    if (left.dtype == DType::boolean && right.dtype == DType::boolean) return;
    const std::optional<Run> k = estimator_.depth(left, right, labels(node));
    if (!k) return;
    const std::vector<Dims> orders = matrix_orders(node, left, right);
    for (View& result : results(node, orders)) {
      const Folding folding = estimator_.fold(left, right, result, *k);
      offer(node, a, b, folding.ns, {.folding = folding, .result = std::move(result)});
    }
    if (node != root_) return;
    for (const Dims& order : orders) {
      View draft = contraction_.dense(contraction_.out.dtype, order);
      const Folding folding = estimator_.fold(left, right, draft, *k);
      offer(node, a, b, folding.ns,
            {.folding = folding, .draft = std::move(draft), .result = contraction_.out});
    }
  }

  void find_ways(int node) {
    const auto [left, right] = step(node);
    std::array readings{in_place_readings(left), in_place_readings(right)};
    for (const Reading& a : readings[0]) {
      for (const Reading& b : readings[1]) offer_maps(node, a, b);
    }
    const Labels summed = labels(left) & ~labels(node);
    if (summed == 0) return;

    std::vector<Dims> depths;
    for (const int side : {0, 1}) add_distinct(depths, readings[side][0].input.view.order(summed));
    for (const int side : {0, 1}) {
      // Matmul does not take bool by bool.
      const DType own = readings[side][0].input.view.dtype;
      const DType dtype = own == DType::boolean ? DType::u8 : own;
      for (const Dims& depth : depths) add_copies(node, side, dtype, depth, readings[side]);
    }

    const double least_ns =
        estimator_.arithmetic_ns(network_.flops(factors_[left], factors_[right], labels(node)));
    const std::size_t wanted = node == root_ ? 1 : kWaysKept;
    for (const Reading& a : readings[0]) {
      for (const Reading& b : readings[1]) {
        const std::vector<Way>& ways = ways_[node];
        if (ways.size() == wanted && a.score + b.score + least_ns >= ways.back().score) continue;
        offer_matmuls(node, a, b);
      }
    }
  }

  const Contraction& contraction_;
  const Network& network_;
  const Estimator& estimator_;
  const Path& path_;
  const std::map<int, View>& settled_;
  double extra_ns_;
  std::vector<Factor> factors_;
  int root_;
  std::vector<User> users_;
  std::vector<std::vector<Way>> ways_;  // of each factor, best first
};

}  // namespace

Arrangement arrange(const Contraction& contraction, const Estimator& estimator, const Path& path,
                    Aim aim, const std::map<int, View>& settled) {
  return Arranger(contraction, estimator, path, aim, settled).arrange();
}

}  // namespace accy::einsum
