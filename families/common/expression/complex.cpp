#include "families/common/expression/complex.hpp"

#include <cmath>

namespace accy::expression {
namespace {

// A real formula. Its nodes are made only once it is whole, so that their order does not depend on
// that in which a C++ compiler evaluates arguments.
class Real {
 public:
  Real(double number) : Real(Formula{.number = number}) {}
  Real(Code code, std::vector<Real> operands) : Real(Formula{code, std::move(operands)}) {}
  static Real of_node(int node) { return Real(Formula{.node = node}); }

  int node(Builder& build, Type type) const {
    Formula& formula = *formula_;
    if (formula.node >= 0) return formula.node;
    Node made{formula.code, type};
    if (formula.code == Code::literal) store(&made.value, type.dtype, formula.number);
    for (std::size_t i = 0; i < formula.operands.size(); ++i) {
      made.operands[i] = formula.operands[i].node(build, type);
    }
    return formula.node = build.add(made);
  }

 private:
  struct Formula {
    Code code = Code::literal;
    std::vector<Real> operands{};
    double number = 0;
    int node = -1;
  };
  explicit Real(Formula formula) : formula_(std::make_shared<Formula>(std::move(formula))) {}

  std::shared_ptr<Formula> formula_;
};

Real operator-(const Real& x) { return {Code::negate, {x}}; }
Real operator+(const Real& a, const Real& b) { return {Code::add, {a, b}}; }
Real operator-(const Real& a, const Real& b) { return {Code::sub, {a, b}}; }
Real operator*(const Real& a, const Real& b) { return {Code::mul, {a, b}}; }
Real operator/(const Real& a, const Real& b) { return {Code::div, {a, b}}; }
Real operator>(const Real& a, const Real& b) { return {Code::greater, {a, b}}; }
Real equals(const Real& a, const Real& b) { return {Code::equal, {a, b}}; }
Real both(const Real& a, const Real& b) { return {Code::logical_and, {a, b}}; }
Real either(const Real& a, const Real& b) { return {Code::logical_or, {a, b}}; }
Real size(const Real& x) { return {Code::abs, {x}}; }
Real is_not_a_number(const Real& x) { return {Code::isnan, {x}}; }
Real pick(const Real& condition, const Real& then, const Real& otherwise) {
  return {Code::choose, {condition, then, otherwise}};
}

struct Complex {
  Real re;
  Real im;

  Complex times(const Real& factor) const { return {re * factor, im * factor}; }
};

// Scales a number by 2^-down if its larger part is above 2^high, and by 2^up if that is below
// 2^low.
struct Scaling {
  int high, down, low, up;
};
struct Scaled {
  Complex value;
  Real factor;
  Real inverse;
};

Scaled scaled(const Complex& z, const Scaling& scaling) {
  const auto power = [](int exponent) { return Real(std::ldexp(1.0, exponent)); };
  const Real larger{Code::max, {size(z.re), size(z.im)}};
  const Real large = larger > power(scaling.high);
  const Real small = power(scaling.low) > larger;
  const Real factor = pick(large, power(-scaling.down), pick(small, power(scaling.up), 1));
  return {z.times(factor), factor,
          pick(large, power(scaling.down), pick(small, power(-scaling.up), 1))};
}

Real modulus(const Complex& z, bool single) {
  // So that the squares neither overflow nor lose digits.
  const auto [w, factor, inverse] =
      scaled(z, single ? Scaling{50, 90, -50, 90} : Scaling{450, 600, -450, 600});
  // As in C's hypot, an infinite part outweighs a NaN.
  const Real infinite = either(equals(size(z.re), INFINITY), equals(size(z.im), INFINITY));
  return pick(infinite, INFINITY, Real(Code::sqrt, {w.re * w.re + w.im * w.im}) * inverse);
}

// Smith's (1962), which divides through by the divisor's larger part.
Complex quotient(const Complex& dividend, const Complex& divisor, bool single) {
  // So that a sum of two parts neither overflows nor is subnormal.
  const Scaling scaling = single ? Scaling{126, 2, -100, 50} : Scaling{1022, 2, -960, 120};
  const Scaled x = scaled(dividend, scaling);
  const Scaled y = scaled(divisor, scaling);
  const Real steep = size(y.value.im) > size(y.value.re);
  // Both are turned a quarter if need be, which leaves their quotient as it is.
  const auto turned = [&](const Complex& z) {
    return Complex{pick(steep, z.im, z.re), pick(steep, -z.re, z.im)};
  };
  const auto [a, b] = turned(x.value);
  const auto [c, d] = turned(y.value);
  const Real slope = d / pick(c, c, 1);
  const Real norm = c + d * slope;
  return Complex{(a + b * slope) / norm, (b - a * slope) / norm}.times(y.factor * x.inverse);
}

Complex exponential(const Complex& z, bool single) {
  // A modulus that overflows can still have finite parts, so a large one is applied in halves.
  const Real large = z.re > (single ? 88 : 709);
  const Real first{Code::exp, {pick(large, z.re * 0.5, z.re)}};
  const Real second = pick(large, first, 1);
  // A zero needs no angle, and a real number stays real even if it is infinite.
  const Real angle = pick(both(equals(z.re, -INFINITY), is_not_a_number(z.im * 0.0)), 0, z.im);
  const Complex turn{{Code::cos, {angle}}, {Code::sin, {angle}}};
  const auto [re, im] = turn.times(first).times(second);
  return {re, pick(z.im, im, z.im)};
}

}  // namespace

std::optional<PartNodes> apply_to_complex(Builder& build, Type part, Code code,
                                          std::span<const PartNodes> operands) {
  const auto number = [](const PartNodes& parts) {
    return Complex{Real::of_node(parts.real), parts.imag ? Real::of_node(*parts.imag) : 0};
  };
  const auto real = [&](const Real& x) { return PartNodes{x.node(build, part)}; };
  const auto complex = [&](const Complex& z) {
    return PartNodes{z.re.node(build, part), z.im.node(build, part)};
  };
  const bool single = part.dtype == DType::f32;
  const Complex a = number(operands.front());
  const Complex b = number(operands.back());
  const Real same = both(equals(a.re, b.re), equals(a.im, b.im));
  switch (code) {
    case Code::real: return real(a.re);
    case Code::imag: return real(a.im);
    case Code::abs: return real(modulus(a, single));
    case Code::isnan: return real(either(is_not_a_number(a.re), is_not_a_number(a.im)));
    case Code::equal: return real(same);
    case Code::not_equal: return real({Code::logical_not, {same}});
    case Code::negate: return complex({-a.re, -a.im});
    case Code::conj: return complex({a.re, -a.im});
    case Code::exp: return complex(exponential(a, single));
    case Code::add: return complex({a.re + b.re, a.im + b.im});
    case Code::sub: return complex({a.re - b.re, a.im - b.im});
    case Code::mul:
      if (!operands[0].imag) return complex(b.times(a.re));
      if (!operands[1].imag) return complex(a.times(b.re));
      return complex({a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re});
    case Code::div:
      if (!operands[1].imag) return complex({a.re / b.re, a.im / b.re});
      return complex(quotient(a, b, single));
    case Code::choose: {
      const Complex then = number(operands[1]);
      return complex({pick(a.re, then.re, b.re), pick(a.re, then.im, b.im)});
    }
    default: return std::nullopt;
  }
}

}  // namespace accy::expression
