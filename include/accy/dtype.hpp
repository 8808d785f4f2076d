// Element types.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <type_traits>

#include "accy/export.hpp"

namespace accy {

// The values are stored in tuning tables.
enum class DType : std::uint8_t {
  boolean = 0,
  i8 = 1,
  i16 = 2,
  i32 = 3,
  i64 = 4,
  u8 = 5,
  u16 = 6,
  u32 = 7,
  u64 = 8,
  f16 = 9,
  bf16 = 10,
  f32 = 11,
  f64 = 12,
};

// IEEE 754 binary16. Conversion rounds to nearest, ties to even.
struct ACCY_API f16 {
  f16() = default;
  explicit f16(double value);
  operator float() const;

  std::uint16_t bits = 0;
};

// The upper half of a float. Conversion rounds to nearest, ties to even.
struct ACCY_API bf16 {
  bf16() = default;
  explicit bf16(double value);
  operator float() const;

  std::uint16_t bits = 0;
};

// Bytes per element.
constexpr std::size_t size_of(DType dtype) {
  constexpr std::uint64_t kSizeNibbles = 0x8'4'2'2'8421'8421'1;
  return (kSizeNibbles >> (4 * static_cast<unsigned>(dtype))) & 0xf;
}

// "bool", "i8", ... "f64".
ACCY_API std::string_view to_string(DType dtype);

template <class T>
concept Element =
    (std::is_integral_v<T> && sizeof(T) <= 8) || std::is_same_v<std::remove_const_t<T>, f16> ||
    std::is_same_v<std::remove_const_t<T>, bf16> || std::is_same_v<std::remove_const_t<T>, float> ||
    std::is_same_v<std::remove_const_t<T>, double>;

template <Element T>
inline constexpr DType dtype_of = [] {
  using U = std::remove_const_t<T>;
  if (std::is_same_v<U, bool>) return DType::boolean;
  if (std::is_same_v<U, f16>) return DType::f16;
  if (std::is_same_v<U, bf16>) return DType::bf16;
  if (std::is_same_v<U, float>) return DType::f32;
  if (std::is_same_v<U, double>) return DType::f64;
  const int narrowest = static_cast<int>(std::is_signed_v<U> ? DType::i8 : DType::u8);
  return static_cast<DType>(narrowest + (sizeof(U) >= 2) + (sizeof(U) >= 4) + (sizeof(U) >= 8));
}();

}  // namespace accy
