// The table of operators, and the Expression that drives the stages.
#include <algorithm>

#include "families/common/expression/tree.hpp"
#include "families/common/memo.hpp"

namespace accy {
namespace expression {

std::span<const Operator> operators() {
  using enum Code;
  using enum Domain;
  using Form::leaf, Form::conditional, Form::prefix, Form::infix, Form::call;
  static constexpr Operator kOperators[] = {
      {variable, leaf, "", "", 0, 0, any, 0},
      {literal, leaf, "", "literal", 0, 0, any, 0},
      {index, leaf, "index", "index", 0},
      {cast, Form::cast, "", "to", 1, 0, any, 0},
      {choose, conditional, "?", "choose", 3},
      {row_sum, Form::reduction, "sum", "sum", 1},
      {row_mean, Form::reduction, "mean", "mean", 1},
      {row_min, Form::reduction, "min", "min", 1},
      {row_max, Form::reduction, "max", "max", 1},
      {negate, prefix, "-", "negate", 1},
      {bit_not, prefix, "~", "bit_not", 1, 0, integer},
      {logical_not, prefix, "!", "logical_not", 1},
      {mul, infix, "*", "mul", 2, 10},
      {div, infix, "/", "div", 2, 10, any, 12},
      {rem, infix, "%", "rem", 2, 10, any, 12},
      {add, infix, "+", "add", 2, 9},
      {sub, infix, "-", "sub", 2, 9},
      {shift_left, infix, "<<", "shift_left", 2, 8, integer},
      {shift_right, infix, ">>", "shift_right", 2, 8, integer},
      {less, infix, "<", "less", 2, 7},
      {less_equal, infix, "<=", "less_equal", 2, 7},
      {greater, infix, ">", "greater", 2, 7},
      {greater_equal, infix, ">=", "greater_equal", 2, 7},
      {equal, infix, "==", "equal", 2, 6},
      {not_equal, infix, "!=", "not_equal", 2, 6},
      {bit_and, infix, "&", "bit_and", 2, 5, integer},
      {bit_xor, infix, "^", "bit_xor", 2, 4, integer},
      {bit_or, infix, "|", "bit_or", 2, 3, integer},
      {logical_and, infix, "&&", "logical_and", 2, 2},
      {logical_or, infix, "||", "logical_or", 2, 1},
      {min, call, "min", "min", 2, 0, any, 2},
      {max, call, "max", "max", 2, 0, any, 2},
      {abs, call, "abs", "abs", 1},
      {relu, call, "relu", "relu", 1},
      {floor, call, "floor", "floor", 1},
      {ceil, call, "ceil", "ceil", 1},
      {rint, call, "rint", "rint", 1},
      {isnan, call, "isnan", "isnan", 1},
      {pow, call, "pow", "pow", 2, 0, any, 120},
      {real, call, "real", "real", 1, 0, any, 0},
      {imag, call, "imag", "imag", 1, 0, any, 0},
      {conj, call, "conj", "conj", 1},
      {complex, call, "complex", "complex", 2, 0, any, 0},
      {sqrt, call, "sqrt", "sqrt", 1, 0, floating, 10},
      {rsqrt, call, "rsqrt", "rsqrt", 1, 0, floating, 22},
      {exp, call, "exp", "exp", 1, 0, floating, 20},
      {expm1, call, "expm1", "expm1", 1, 0, floating, 24},
      {log, call, "log", "log", 1, 0, floating, 28},
      {log1p, call, "log1p", "log1p", 1, 0, floating, 45},
      {sin, call, "sin", "sin", 1, 0, floating, 70},
      {cos, call, "cos", "cos", 1, 0, floating, 70},
      {tanh, call, "tanh", "tanh", 1, 0, floating, 40},
      {erf, call, "erf", "erf", 1, 0, floating, 55},
      {sigmoid, call, "sigmoid", "sigmoid", 1, 0, floating, 35},
      {silu, call, "silu", "silu", 1, 0, floating, 35},
      {gelu, call, "gelu", "gelu", 1, 0, floating, 45},
      {gelu_tanh, call, "gelu_tanh", "gelu_tanh", 1, 0, floating, 50},
  };
  static_assert(std::size(kOperators) == static_cast<std::size_t>(gelu_tanh) + 1);
  static_assert(std::ranges::is_sorted(kOperators, {}, &Operator::code));
  return kOperators;
}

Layout Position::layout(const Dims& shape) const {
  Layout counter{dtype, shape, shape};
  std::ranges::fill(counter.strides, 0);
  counter.strides[axis] = shape[axis] == 1 ? 0 : 1;
  return counter;
}

DType Reductions::type_among(DType common) const {
  if (!is_integer(common) && common != DType::boolean) return common;
  if (mean) return DType::f64;
  return !sum ? common : is_unsigned_integer(common) ? DType::u64 : DType::i64;
}

double cost_of(const Node& node) { return describe(node.code).cost * (node.type.wide ? 4 : 1); }

}  // namespace expression
namespace {

expression::Scope uniform_scope(std::vector<std::string> names, DType dtype) {
  if (is_floating(dtype)) dtype = promoted_type(dtype, DType::f32);
  const std::size_t count = names.size();
  return {std::move(names), std::vector(count, dtype), dtype, dtype};
}

// Of the shape, a tree depends only on the rank, and on which axes are short.
std::string tree_key(std::string_view text, const expression::Scope& scope) {
  std::string key;
  const auto add = [&](std::string_view word) { key.append(word) += ' '; };
  for (const std::string& name : scope.names) add(name);
  for (const DType input : scope.inputs) add(type_info(input).name);
  add(type_info(scope.output).name);
  add(type_info(scope.key_type).name);
  if (scope.shape) {
    key += '[';
    for (const Index size : *scope.shape) key += size <= expression::kShortAxis ? 's' : 'l';
  }
  if (scope.axis) key += formatted("] {} {}", *scope.axis, expression::length_bound(scope));
  return key.append(":").append(text);
}

}  // namespace

Expression::Expression(std::string_view field, std::string_view text,
                       const expression::Scope& scope) {
  // Every later stage takes what is neither floating nor complex for an integer.
  const auto expect_number = [&](DType dtype) {
    if (!kNumberKinds.accepts(dtype)) refuse("{} cannot compute with the type {}", field, dtype);
  };
  std::ranges::for_each(scope.inputs, expect_number);
  expect_number(scope.output);
  constinit static Memo<std::shared_ptr<const expression::Tree>> trees;
  const std::string key = tree_key(text, scope);
  tree_ = trees.get(key, [&] {
    const expression::Syntax syntax = parse(field, text, scope);
    expression::Tree tree = assign_types(syntax, scope);
    tree.canonical = canonical_spelling(syntax, scope);
    tree.key = key;
    return std::make_shared<const expression::Tree>(std::move(tree));
  });
}

Expression::Expression(std::string_view field, std::string_view text,
                       std::vector<std::string> variables, DType dtype)
    : Expression(field, text, uniform_scope(std::move(variables), dtype)) {}

Expression::Expression(expression::Tree tree)
    : tree_(std::make_shared<const expression::Tree>(std::move(tree))) {}

DType Expression::working_type() const { return tree_->working; }
DType Expression::result_type() const { return tree_->nodes.back().type.dtype; }
bool Expression::has_complex_value() const { return tree_->complex_value; }
std::span<const expression::Position> Expression::positions() const { return tree_->positions; }
std::string Expression::canonical() const { return tree_->canonical; }

double Expression::cost() const {
  double total = 0;
  for (const expression::Node& node : tree_->nodes) total += cost_of(node);
  return total;
}

bool Expression::approximate() const {
  return std::ranges::any_of(tree_->nodes, [](const expression::Node& node) {
    using enum expression::Code;
    if (node.code == row_sum || node.code == row_mean) return is_floating(node.type.dtype);
    if (node.code == expression::Code::pow) return is_floating(node.type.dtype);
    return describe(node.code).domain == expression::Domain::floating &&
           node.code != expression::Code::sqrt;
  });
}

}  // namespace accy
