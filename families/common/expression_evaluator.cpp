// Expressions on the host, for references. Each node is computed in 64 bits with the standard
// library, then converted to the expression's type.
#include <cmath>
#include <numbers>

#include "families/common/expression_tree.hpp"

namespace accy {
namespace {

using expression::Code;

// x times a weight that vanishes faster than x grows.
double weighted(double x, double weight) {
  return weight == 0 ? std::copysign(0.0, x) : x * weight;
}

double logistic(double x) {
  return x < 0 ? std::exp(x) / (1 + std::exp(x)) : 1 / (1 + std::exp(-x));
}

double apply_floating(Code code, double a, double b) {
  switch (code) {
    case Code::negate: return -a;
    case Code::mul: return a * b;
    case Code::div: return a / b;
    case Code::add: return a + b;
    case Code::sub: return a - b;
    case Code::abs: return std::abs(a);
    case Code::sqrt: return std::sqrt(a);
    case Code::exp: return std::exp(a);
    case Code::log: return std::log(a);
    case Code::tanh: return std::tanh(a);
    case Code::erf: return std::erf(a);
    case Code::sigmoid: return logistic(a);
    case Code::silu: return weighted(a, logistic(a));
    case Code::gelu: return weighted(a, std::erfc(-a / std::numbers::sqrt2) / 2);
    default: break;
  }
  return weighted(a, logistic(std::sqrt(8 / std::numbers::pi) * (a + 0.044715 * a * a * a)));
}

// T is 64 bits wide, and has the expression's sign.
template <class T>
std::uint64_t apply_integer(Code code, T a, T b, Index width) {
  const auto left = static_cast<std::uint64_t>(a);
  const auto right = static_cast<std::uint64_t>(b);
  const bool by_minus_one = std::is_signed_v<T> && b == T(-1);
  switch (code) {
    case Code::negate: return 0 - left;
    case Code::bit_not: return ~left;
    case Code::mul: return left * right;
    case Code::div: return b == 0 ? 0 : by_minus_one ? 0 - left : a / b;
    case Code::rem: return b == 0 || by_minus_one ? 0 : a % b;
    case Code::add: return left + right;
    case Code::sub: return left - right;
    case Code::shift_left: return left << (right % width);
    case Code::shift_right: return a >> (right % width);
    case Code::bit_and: return left & right;
    case Code::bit_xor: return left ^ right;
    case Code::bit_or: return left | right;
    default: break;
  }
  return a > 0 ? left : 0 - left;  // abs
}

template <class T>
Scalar apply_operator(Code code, const std::array<Scalar, 3>& operands, DType dtype) {
  const T a = operands[0].as<T>();
  const T b = operands[1].as<T>();
  switch (code) {
    case Code::choose: return operands[a != 0 ? 1 : 2];
    case Code::logical_not: return a == 0;
    case Code::less: return a < b;
    case Code::less_equal: return a <= b;
    case Code::greater: return a > b;
    case Code::greater_equal: return a >= b;
    case Code::equal: return a == b;
    case Code::not_equal: return a != b;
    case Code::logical_and: return a != 0 && b != 0;
    case Code::logical_or: return a != 0 || b != 0;
    case Code::min: return std::isnan(a) || a < b ? a : b;
    case Code::max: return std::isnan(a) || a > b ? a : b;
    case Code::relu: return a <= 0 ? 0 : a;
    default: break;
  }
  if constexpr (std::is_floating_point_v<T>) {
    return apply_floating(code, a, b);
  } else {
    return apply_integer(code, a, b, 8 * bytes_of(dtype));
  }
}

}  // namespace

Scalar Expression::evaluate(std::span<const Scalar> variables) const {
  const DType dtype = tree_->dtype;
  const auto apply = is_floating(dtype)         ? apply_operator<double>
                     : is_signed_integer(dtype) ? apply_operator<std::int64_t>
                                                : apply_operator<std::uint64_t>;
  // References call this for every element.
  thread_local std::vector<Scalar> values;
  values.clear();
  for (const expression::Node& node : tree_->nodes) {
    if (node.code == Code::variable) {
      values.push_back(convert(variables[node.value], dtype));
    } else if (node.code == Code::literal) {
      values.push_back(load(&node.value, dtype));
    } else {
      const auto [a, b, c] = node.operands;
      values.push_back(convert(apply(node.code, {values[a], values[b], values[c]}, dtype), dtype));
    }
  }
  return values.back();
}

}  // namespace accy
