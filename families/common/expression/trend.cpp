// Rounding is monotonic, so what holds for real numbers holds for each step in floating point.
#include "families/common/trend.hpp"

#include <cmath>

#include "families/common/expression/tree.hpp"

namespace accy::expression {
namespace {

Trend opposite(Trend trend) {
  return trend == Trend::rising ? Trend::falling : trend == Trend::falling ? Trend::rising : trend;
}

// The value of a number, perhaps negated; else NaN.
double number_at(const Tree& tree, int place) {
  double sign = 1;
  for (; tree.nodes[place].code == Code::negate; sign = -sign)
    place = tree.nodes[place].operands[0];
  const Node& node = tree.nodes[place];
  return node.code == Code::literal ? sign * load(&node.value, node.type.dtype).as<double>() : NAN;
}

// Of a node in which only that operand varies.
Trend trend_through(const Tree& tree, const Node& node, int operand, Trend trend) {
  if (!is_floating(node.type.dtype) || trend == Trend::unknown) return Trend::unknown;
  if (node.code == Code::cast || node.code == Code::add) return trend;
  if (node.code == Code::negate) return opposite(trend);
  if (node.code == Code::sub) return operand == 0 ? trend : opposite(trend);
  if (node.code != Code::mul && (node.code != Code::div || operand != 0)) return Trend::unknown;
  const double factor = number_at(tree, node.operands[1 - operand]);
  return !std::isnormal(factor) ? Trend::monotone : factor > 0 ? trend : opposite(trend);
}

}  // namespace

Trend trend_of(const Expression& expression, int variable) {
  const Tree& tree = expression.tree();
  std::vector<std::optional<Trend>> trends;  // none for a node that does not vary
  for (const Node& node : tree.nodes) {
    std::optional<Trend> trend;
    if (node.code == Code::variable && node.value == std::uint64_t(variable)) {
      trend = is_floating(node.type.dtype) ? Trend::rising : Trend::unknown;
    }
    for (int operand = 0; operand < describe(node.code).arity; ++operand) {
      if (const std::optional<Trend> inner = trends[node.operands[operand]]) {
        trend = trend ? Trend::unknown : trend_through(tree, node, operand, *inner);
      }
    }
    trends.push_back(trend);
  }
  return trends.back().value_or(Trend::unknown);
}

}  // namespace accy::expression
