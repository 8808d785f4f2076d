// Expressions on the host, for references. Each node is computed as a double or in 128 bits with
// the standard library, then converted to its type.
#include <cmath>
#include <numbers>

#include "families/common/expression/tree.hpp"

namespace accy {
namespace expression {
namespace {

// The members that its type does not use are 0.
struct Number {
  Int128 integer = 0;
  double real = 0;
  double imag = 0;

  static Number of(Scalar value) {
    if (value.kind() == Scalar::Kind::floating) return {0, value.as<double>(), value.imag()};
    if (value.kind() == Scalar::Kind::signed_integer) return {value.as<std::int64_t>()};
    return {value.as<std::uint64_t>()};
  }

  bool is_true() const { return integer != 0 || real != 0; }
  // Its type is not the wide one.
  Scalar in(DType dtype) const {
    if (is_floating(part_type(dtype))) return Scalar::complex(real, imag);
    if (is_signed_integer(dtype)) return static_cast<std::int64_t>(integer);
    return static_cast<std::uint64_t>(integer);
  }
};

Number integer_as(Int128 value, Type type) {
  if (type.wide) return {value};
  if (type.dtype == DType::boolean) return {value != 0};
  if (is_floating(type.dtype)) return Number::of(convert(double(value), type.dtype));
  return Number::of(convert(static_cast<std::uint64_t>(value), type.dtype));
}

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
    case Code::rem: return std::fmod(a, b);
    case Code::add: return a + b;
    case Code::sub: return a - b;
    case Code::abs: return std::abs(a);
    case Code::floor: return std::floor(a);
    case Code::ceil: return std::ceil(a);
    case Code::rint: return a == std::floor(a) ? a : std::copysign(a - std::remainder(a, 1), a);
    case Code::pow: return std::pow(a, b);
    case Code::sqrt: return std::sqrt(a);
    case Code::rsqrt: return 1 / std::sqrt(a);
    case Code::exp: return std::exp(a);
    case Code::expm1: return std::expm1(a);
    case Code::log: return std::log(a);
    case Code::log1p: return std::log1p(a);
    case Code::sin: return std::sin(a);
    case Code::cos: return std::cos(a);
    case Code::tanh: return std::tanh(a);
    case Code::erf: return std::erf(a);
    case Code::sigmoid: return logistic(a);
    case Code::silu: return weighted(a, logistic(a));
    case Code::gelu: return weighted(a, std::erfc(-a / std::numbers::sqrt2) / 2);
    case Code::gelu_tanh:
      return weighted(a, logistic(std::sqrt(8 / std::numbers::pi) * (a + 0.044715 * a * a * a)));
    default: fail_unhandled(code);
  }
}

Uint128 integer_power(Int128 base, Int128 exponent) {
  if (exponent < 0) return base == 1 || base == -1 ? (exponent % 2 == 0 ? 1 : base) : 0;
  Uint128 power = 1;
  for (Uint128 square = base; exponent != 0; exponent /= 2, square *= square) {
    if (exponent % 2 != 0) power *= square;
  }
  return power;
}

Uint128 apply_integer(Code code, Int128 a, Int128 b, Index width) {
  const auto left = static_cast<Uint128>(a);
  const auto right = static_cast<Uint128>(b);
  switch (code) {
    case Code::negate: return 0 - left;
    case Code::bit_not: return ~left;
    case Code::mul: return left * right;
    case Code::div: return b == 0 ? 0 : b == -1 ? 0 - left : a / b;
    case Code::rem: return b == 0 || b == -1 ? 0 : a % b;
    case Code::add: return left + right;
    case Code::sub: return left - right;
    case Code::shift_left: return left << (right & (width - 1));
    case Code::shift_right: return a >> (right & (width - 1));
    case Code::bit_and: return left & right;
    case Code::bit_xor: return left ^ right;
    case Code::bit_or: return left | right;
    case Code::pow: return integer_power(a, b);
    case Code::abs: return a > 0 ? left : 0 - left;
    default: fail_unhandled(code);
  }
}

template <class T>
T apply_operator(Code code, T a, T b, DType dtype) {
  constexpr bool kFloating = std::is_same_v<T, double>;
  const bool is_nan = kFloating && std::isnan(double(a));
  switch (code) {
    case Code::logical_not: return a == 0;
    case Code::less: return a < b;
    case Code::less_equal: return a <= b;
    case Code::greater: return a > b;
    case Code::greater_equal: return a >= b;
    case Code::equal: return a == b;
    case Code::not_equal: return a != b;
    case Code::logical_and: return a != 0 && b != 0;
    case Code::logical_or: return a != 0 || b != 0;
    case Code::min: return is_nan || a < b ? a : b;
    case Code::max: return is_nan || a > b ? a : b;
    case Code::relu: return a <= 0 ? 0 : a;
    case Code::isnan: return is_nan;
    default: break;
  }
  if constexpr (kFloating) {
    return apply_floating(code, a, b);
  } else {
    return static_cast<T>(apply_integer(code, a, b, 8 * bytes_of(dtype)));
  }
}

// Of a node with operands. `values` are those of the earlier nodes.
Number value_of(const Tree& tree, const Node& node, const std::vector<Number>& values) {
  const DType dtype = node.type.dtype;
  const Number& a = values[node.operands[0]];
  const Number& b = values[node.operands[1]];
  if (node.code == Code::choose) return a.is_true() ? b : values[node.operands[2]];
  if (node.code == Code::real) return {.real = a.real};
  if (node.code == Code::imag) return {.real = a.imag};
  if (node.code == Code::complex) return {.real = a.real, .imag = b.real};
  if (node.code == Code::cast) {
    const Type from = tree.nodes[node.operands[0]].type;
    if (from.wide || node.type.wide) return integer_as(a.integer, node.type);
    return Number::of(convert(a.in(from.dtype), dtype));
  }
  if (!is_floating(dtype)) {
    return integer_as(apply_operator(node.code, a.integer, b.integer, dtype), node.type);
  }
  return Number::of(convert(apply_operator(node.code, a.real, b.real, dtype), dtype));
}

}  // namespace
}  // namespace expression

Scalar Expression::evaluate(std::span<const Scalar> variables, std::span<const Index> index) const {
  using expression::Code;
  using expression::Number;
  // References call this for every element.
  thread_local std::vector<Number> values;
  values.clear();
  for (const expression::Node& node : tree_->nodes) {
    if (node.code == Code::variable) {
      values.push_back(Number::of(convert(variables[node.value], node.type.dtype)));
    } else if (node.code == Code::literal) {
      values.push_back(Number::of(load(&node.value, node.type.dtype)));
    } else if (node.code == Code::index) {
      values.push_back({index[tree_->positions[node.value].axis]});
    } else {
      values.push_back(value_of(*tree_, node, values));
    }
  }
  return values.back().in(result_type());
}

}  // namespace accy
