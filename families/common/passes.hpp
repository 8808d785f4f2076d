// An expression with reductions, cut into plain ones: a pass over the row for each level of their
// nesting, and a last that gives the result. The softmax "p = exp(e0 - max(e0)); p / sum(p)" is
//
//   pass 0   total0 = max(e0)
//   pass 1   kept0 = exp(e0 - total0); total1 = sum(exp(e0 - total0))
//   pass 2   kept0 / total1
//
// A kernel inlines the formulas of a pass side by side, so it computes once what they share.
#pragma once

#include <memory>

#include "families/common/expression.hpp"
#include "families/common/kernels/reduction.hpp"

namespace accy {

struct Passes {
  // To a kernel that keeps values, one that costs this much is cheaper kept than computed again.
  static constexpr double kLeastKeptCost = 8;

  // What it takes to read an input of the expression. Its positions follow as further inputs.
  struct Input {
    bool varies = true;  // along the row
    double cost = 0;     // in simple instructions
  };

  struct Variable {
    enum class Kind { input, total, kept };

    Kind kind;
    int number;  // among its kind

    bool operator==(const Variable&) const = default;
  };

  struct Formula {
    Expression expression;
    std::vector<Variable> variables;  // the expression's own, in order
    int pass;
  };
  struct Total {
    Reduction how;
    Formula term;
  };

  // Without `keep`, each pass starts from the inputs.
  static std::shared_ptr<const Passes> of(const Expression& whole, std::span<const Input> inputs,
                                          bool keep);

  std::vector<Total> totals;
  std::vector<Formula> kept;  // values of each element, which a later pass reads
  Formula result;
  // Of each pass, in simple instructions for an element. What a whole row shares is not counted.
  std::vector<double> costs;
  // The variables of each pass's formulas, once each.
  std::vector<std::vector<Variable>> reads;

  int count() const { return result.pass + 1; }
};

}  // namespace accy
