// Numbers in expressions, read straight into a type, so that they round once.
#include <bit>
#include <charconv>
#include <cmath>

#include "families/common/expression/tree.hpp"

namespace accy::expression {
namespace {

struct Digits {
  // Without a 0x. A copy, because libstdc++ 12 reads a long double's text up to a zero byte.
  std::string text;
  bool hex;

  // Any text left over makes it no number.
  template <class T>
  std::errc read(T& value) const {
    const char* const begin = text.c_str();
    const char* const end = begin + text.size();
    std::from_chars_result result{};
    if constexpr (std::is_integral_v<T>) {
      result = std::from_chars(begin, end, value, hex ? 16 : 10);
    } else {
      result = std::from_chars(begin, end, value,
                               hex ? std::chars_format::hex : std::chars_format::general);
    }
    return result.ptr == end ? result.ec : std::errc::invalid_argument;
  }
};

Literal literal_failure(std::errc error, DType dtype) {
  if (error == std::errc::result_out_of_range) {
    return {.error = formatted("is out of the range of {}", dtype)};
  }
  return {.error = "is not a number (numbers take no suffix)"};
}

template <class Real, class Bits>
Literal floating_literal(const Digits& digits, DType dtype) {
  Real value = 0;
  if (const std::errc error = digits.read(value); error != std::errc()) {
    return literal_failure(error, dtype);
  }
  return {.bits = std::bit_cast<Bits>(value)};
}

// Any pattern of the type's width is allowed, so that masks such as 0xff serve signed types too.
Literal integer_literal(const Digits& digits, DType dtype) {
  std::uint64_t value = 0;
  std::errc error = digits.read(value);
  if (error == std::errc::invalid_argument) {
    long double real = 0;  // holds every 64-bit integer
    error = digits.read(real);
    if (error == std::errc() && (!std::isfinite(real) || real != std::floor(real))) {
      return {.error = formatted("is not a whole number, and the expression's type is {}", dtype)};
    }
    if (real >= 0x1p64L) return literal_failure(std::errc::result_out_of_range, dtype);
    value = static_cast<std::uint64_t>(real);
  }
  const Index width = dtype == DType::boolean ? 1 : 8 * bytes_of(dtype);
  if (error == std::errc() && static_cast<Index>(std::bit_width(value)) > width) {
    error = std::errc::result_out_of_range;
  }
  return error == std::errc() ? Literal{.bits = value} : literal_failure(error, dtype);
}

}  // namespace

Literal parse_literal(std::string_view text, DType dtype) {
  const bool hex = text.starts_with("0x") || text.starts_with("0X");
  if (text.size() > 1 && text[0] == '0' && text.find_first_not_of("0123456789") == text.npos) {
    return {.error = "could be octal or decimal; drop the leading zero"};
  }
  if (hex && text.find_first_of("0123456789abcdefABCDEF.", 2) != 2) {
    return literal_failure(std::errc::invalid_argument, dtype);
  }
  const Digits digits{.text = std::string(text.substr(hex ? 2 : 0)), .hex = hex};
  if (dtype == DType::f32) return floating_literal<float, std::uint32_t>(digits, dtype);
  if (dtype == DType::f64) return floating_literal<double, std::uint64_t>(digits, dtype);
  if (is_integer(dtype) || dtype == DType::boolean) return integer_literal(digits, dtype);
  return {.error = formatted("cannot be read as {}", dtype)};
}

}  // namespace accy::expression
