// The ranges of integers in an expression.
#include <algorithm>

#include "families/common/expression/tree.hpp"

namespace accy::expression {
namespace {

// An end that reaches this stands for any value beyond. Two of them still add without overflow.
constexpr Int128 kUnbounded = Int128{1} << 125;

Int128 magnitude(const Range& range) { return std::max(-range.low, range.high); }

Range product_range(const Range& a, const Range& b) {
  const auto product = [](Int128 x, Int128 y) {
    const double estimate = double(x) * double(y);
    return estimate >= 0x1p125 ? kUnbounded : estimate <= -0x1p125 ? -kUnbounded : x * y;
  };
  const auto [low, high] = std::minmax({product(a.low, b.low), product(a.low, b.high),
                                        product(a.high, b.low), product(a.high, b.high)});
  return {low, high};
}

// Every value of as many bits.
Range bit_patterns(const Range& range) {
  Int128 ones = 0;
  while (ones < range.high || ~ones > range.low) ones = 2 * ones + 1;
  return {range.low < 0 ? ~ones : 0, ones};
}

Range ends_of(Code code, const Range& a, const Range& b) {
  if (is_comparison(code) || is_logical(code)) return {0, 1};
  const Range counts = b.within({0, 63}) ? b : Range{0, 63};
  switch (code) {
    case Code::negate: return {-a.high, -a.low};
    case Code::bit_not: return {~a.high, ~a.low};
    case Code::mul: return product_range(a, b);
    case Code::div: return hull(hull(a, {}), b.low < 0 ? Range{-a.high, -a.low} : a);
    case Code::rem: {
      const Int128 most = std::max<Int128>(magnitude(b) - 1, 0);
      return {std::clamp<Int128>(a.low, -most, 0), std::clamp<Int128>(a.high, 0, most)};
    }
    case Code::add: return {a.low + b.low, a.high + b.high};
    case Code::sub: return {a.low - b.high, a.high - b.low};
    case Code::shift_left:
      return product_range(a, {Int128{1} << counts.low, Int128{1} << counts.high});
    case Code::shift_right:
      return hull({a.low >> counts.low, a.high >> counts.low},
                  {a.low >> counts.high, a.high >> counts.high});
    case Code::bit_and:
      if (a.low < 0 && b.low < 0) return bit_patterns(hull(a, b));
      return {0, std::min(a.low < 0 ? b.high : a.high, b.low < 0 ? a.high : b.high)};
    case Code::bit_xor:
    case Code::bit_or: return bit_patterns(hull(a, b));
    case Code::min: return {std::min(a.low, b.low), std::min(a.high, b.high)};
    case Code::max: return {std::max(a.low, b.low), std::max(a.high, b.high)};
    case Code::abs: return {0, magnitude(a)};
    case Code::relu: return {0, std::max<Int128>(a.high, 0)};
    default: fail_unhandled(code);
  }
}

}  // namespace

Range Range::of(DType integer) {
  const Int128 count = Int128{1} << (integer == DType::boolean ? 1 : 8 * bytes_of(integer));
  return is_signed_integer(integer) ? Range{-count / 2, count / 2 - 1} : Range{0, count - 1};
}

bool Range::bounded() const { return magnitude(*this) < kUnbounded; }

Type Range::storage() const {
  for (const DType dtype : {DType::i32, DType::u32, DType::i64, DType::u64}) {
    if (within(of(dtype))) return {dtype};
  }
  return {.wide = true};
}

Range hull(const Range& a, const Range& b) {
  return {std::min(a.low, b.low), std::max(a.high, b.high)};
}

Range range_of(Code code, const Range& a, const Range& b) {
  const Range ends = ends_of(code, a, b);
  const bool grows = code == Code::add || code == Code::sub || code == Code::mul;
  if (ends.bounded() && (!grows || hull(a, b).bounded())) return ends;
  return {ends.low < 0 || code == Code::sub ? -kUnbounded : 0, kUnbounded};
}

}  // namespace accy::expression
