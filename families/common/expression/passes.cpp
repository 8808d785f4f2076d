// A Tree with reductions to Passes. A pass computes the operands of the reductions of one level. On
// the way down from those it stops at totals, and at costly values that an earlier pass had.
#include "families/common/passes.hpp"

#include <algorithm>
#include <map>

#include "families/common/expression/tree.hpp"
#include "families/common/memo.hpp"

namespace accy {
namespace expression {
namespace {

// The operands that a node has.
auto operands_of(auto& node) { return std::span(node.operands).first(describe(node.code).arity); }

class Cutter {
 public:
  Cutter(const Tree& tree, std::span<const Passes::Input> inputs, bool keep, std::string key)
      : tree_(tree), inputs_(inputs), keep_(keep), key_(std::move(key)) {
    merge_equal_nodes();
  }

  Passes cut() && {
    std::vector<double> costs;
    const int last = steps_[root_].level;
    for (int pass = 0; pass <= last; ++pass) costs.push_back(plan(pass));

    Passes passes{{}, {}, formula(root_, last), std::move(costs), {}};
    for (const int n : totals_) {
      const Node& node = steps_[n].node;
      const auto how = static_cast<Reduction>(int(node.code) - int(Code::row_sum));
      passes.totals.push_back({how, formula(node.operands[0], steps_[n].level - 1)});
    }
    for (const int n : kept_) passes.kept.push_back(formula(n, *steps_[n].first_pass));

    passes.reads.resize(passes.count());
    const auto note_reads = [&](const Passes::Formula& formula) {
      std::vector<Variable>& reads = passes.reads[formula.pass];
      for (const Variable& variable : formula.variables) {
        if (std::ranges::count(reads, variable) == 0) reads.push_back(variable);
      }
    };
    for (const Passes::Total& total : passes.totals) note_reads(total.term);
    std::ranges::for_each(passes.kept, note_reads);
    note_reads(passes.result);
    return passes;
  }

 private:
  using Variable = Passes::Variable;

  struct Step {
    Node node;
    int level = 0;  // the first pass that can have its value
    bool varies = false;
    double cost = 0;  // its own, for an element
    std::optional<int> first_pass{};
    std::optional<Variable> variable{};  // by which a pass can read it
  };

  // So "mean(e0)" is one total however often it is written.
  void merge_equal_nodes() {
    std::map<std::tuple<Code, DType, bool, std::array<int, 3>, std::uint64_t>, int> known;
    std::vector<int> numbers;
    for (Node node : tree_.nodes) {
      for (int& operand : operands_of(node)) operand = numbers[operand];
      const auto [entry, fresh] =
          known.try_emplace({node.code, node.type.dtype, node.type.wide, node.operands, node.value},
                            int(steps_.size()));
      if (fresh) steps_.push_back(step_of(node));
      numbers.push_back(entry->second);
    }
    root_ = numbers.back();
  }

  Step step_of(const Node& node) {
    Step step{node};
    for (const int operand : operands_of(node)) {
      step.level = std::max(step.level, steps_[operand].level);
      step.varies = step.varies || steps_[operand].varies;
    }
    if (is_reduction(node.code)) {
      ++step.level;
      step.varies = false;
      step.variable = {Variable::Kind::total, int(totals_.size())};
      totals_.push_back(int(steps_.size()));
    } else if (node.code == Code::variable || node.code == Code::index) {
      const Passes::Input& input = inputs_[input_number(node)];
      step.varies = input.varies;
      step.cost = input.varies ? input.cost : 0;
    } else if (step.varies) {
      step.cost = cost_of(node);
    }
    return step;
  }

  int input_number(const Node& node) const {
    return int(node.value + (node.code == Code::index ? tree_.scope.inputs.size() : 0));
  }

  // Whether the pass reads it as a total or a kept value, and does not compute it.
  bool is_known(const Step& step, int pass) const {
    return step.variable && (is_reduction(step.node.code) || *step.first_pass < pass);
  }

  // Decides what the pass finds kept, and returns its cost.
  double plan(int pass) {
    std::vector<double> from_scratch;
    for (const Step& step : steps_) {
      double cost = step.cost;
      for (const int operand : operands_of(step.node)) cost += from_scratch[operand];
      from_scratch.push_back(is_known(step, pass) ? 0 : cost);
    }

    double cost = 0;
    std::vector<bool> needed(steps_.size());
    needed[root_] = pass == steps_[root_].level;
    for (const int n : totals_) {
      if (steps_[n].level != pass + 1) continue;
      needed[steps_[n].node.operands[0]] = true;
      cost += steps_[n].node.code >= Code::row_min ? 3 : 1;
    }
    for (int n = root_; n >= 0; --n) {
      Step& step = steps_[n];
      if (!needed[n] || is_known(step, pass)) continue;
      if (keep_ && step.first_pass && !step.node.type.wide && !is_complex(step.node.type.dtype) &&
          from_scratch[n] >= Passes::kLeastKeptCost) {
        step.variable = {Variable::Kind::kept, int(kept_.size())};
        kept_.push_back(n);
        continue;
      }
      if (!step.first_pass) step.first_pass = pass;
      cost += step.cost;
      for (const int operand : operands_of(step.node)) needed[operand] = true;
    }
    return cost;
  }

  // The value of that step, as the pass computes it.
  Passes::Formula formula(int root, int pass) const {
    std::vector<bool> needed(root + 1);
    needed[root] = true;
    for (int n = root; n >= 0; --n) {
      if (!needed[n] || is_known(steps_[n], pass)) continue;
      for (const int operand : operands_of(steps_[n].node)) needed[operand] = true;
    }

    Tree part{{{}, {}, steps_[root].node.type.dtype, tree_.scope.key_type}, tree_.working};
    part.key = formatted("{} {} {}", root, pass, key_);
    std::vector<Variable> variables;
    std::vector<int> numbers(root + 1);
    for (int n = 0; n <= root; ++n) {
      if (!needed[n]) continue;
      numbers[n] = int(part.nodes.size());
      Node& node = part.nodes.emplace_back(steps_[n].node);
      const bool known = is_known(steps_[n], pass);
      if (!known && node.code != Code::variable && node.code != Code::index) {
        for (int& operand : operands_of(node)) operand = numbers[operand];
        continue;
      }
      part.scope.names.push_back(formatted("x{}", variables.size()));
      part.scope.inputs.push_back(node.type.dtype);
      variables.push_back(known ? *steps_[n].variable
                                : Variable{Variable::Kind::input, input_number(node)});
      node = {Code::variable, node.type, {}, variables.size() - 1};
    }
    return {Expression(std::move(part)), std::move(variables), pass};
  }

  const Tree& tree_;
  std::span<const Passes::Input> inputs_;
  bool keep_;
  std::string key_;
  std::vector<Step> steps_;
  int root_ = 0;
  std::vector<int> totals_;  // their steps
  std::vector<int> kept_;
};

}  // namespace
}  // namespace expression

std::shared_ptr<const Passes> Passes::of(const Expression& whole, std::span<const Input> inputs,
                                         bool keep) {
  std::string key = keep ? "keep" : "";
  for (const Input& input : inputs) key += input.varies ? formatted(" {}", input.cost) : " -";
  key += ": " + whole.tree().key;
  constinit static Memo<std::shared_ptr<const Passes>> known;
  return known.get(key, [&] {
    return std::make_shared<const Passes>(
        expression::Cutter(whole.tree(), inputs, keep, key).cut());
  });
}

}  // namespace accy
