// Element types.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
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
  // A real part and then an imaginary one, as in std::complex<float> and std::complex<double>.
  c64 = 13,
  c128 = 14,
  // GGUF's quantised weights. Shapes and strides count weights, and the blocks lie whole along the
  // axis of stride 1.
  q4_0 = 15,
  q4_1 = 16,
  q5_0 = 17,
  q5_1 = 18,
  q8_0 = 19,
  q4_k = 20,
  q5_k = 21,
  q6_k = 22,
  mxfp4 = 23,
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

namespace detail {

enum class TypeKind : std::uint8_t {
  boolean,
  signed_integer,
  unsigned_integer,
  floating,
  complex,
  quantized
};

// DLPack's DLDataTypeCode.
enum class DlpackCode : std::uint8_t {
  integer = 0,
  unsigned_integer = 1,
  ieee = 2,
  bfloat = 4,
  complex = 5,
  boolean = 6,
  none = 255
};

struct TypeInfo {
  std::string_view name;
  TypeKind kind;
  // Elements are stored in blocks, which for a plain number hold one.
  int block_elements;  // a power of two
  int block_bytes;
  int alignment;                 // what divides a tensor's address
  std::string_view kernel_name;  // its spelling in kernels; without one, every op refuses it
  std::string_view numpy_name;
  std::string_view numpy_code;  // as in a .npy file, without the byte order
  DlpackCode dlpack_code;
};

// The one table of types, in the order of DType's values.
inline constexpr auto kTypeTable = [] {
  using enum TypeKind;
  using Dlpack = DlpackCode;
  // clang-format off
  return std::to_array<TypeInfo>({
    {"bool",  boolean,            1,   1, 1, "boolean", "bool",       "b1",  Dlpack::boolean},
    {"i8",    signed_integer,     1,   1, 1, "i8",      "int8",       "i1",  Dlpack::integer},
    {"i16",   signed_integer,     1,   2, 2, "i16",     "int16",      "i2",  Dlpack::integer},
    {"i32",   signed_integer,     1,   4, 4, "i32",     "int32",      "i4",  Dlpack::integer},
    {"i64",   signed_integer,     1,   8, 8, "i64",     "int64",      "i8",  Dlpack::integer},
    {"u8",    unsigned_integer,   1,   1, 1, "u8",      "uint8",      "u1",  Dlpack::unsigned_integer},
    {"u16",   unsigned_integer,   1,   2, 2, "u16",     "uint16",     "u2",  Dlpack::unsigned_integer},
    {"u32",   unsigned_integer,   1,   4, 4, "u32",     "uint32",     "u4",  Dlpack::unsigned_integer},
    {"u64",   unsigned_integer,   1,   8, 8, "u64",     "uint64",     "u8",  Dlpack::unsigned_integer},
    {"f16",   floating,           1,   2, 2, "f16",     "float16",    "f2",  Dlpack::ieee},
    {"bf16",  floating,           1,   2, 2, "bf16",    "bfloat16",   "V2",  Dlpack::bfloat},
    {"f32",   floating,           1,   4, 4, "f32",     "float32",    "f4",  Dlpack::ieee},
    {"f64",   floating,           1,   8, 8, "f64",     "float64",    "f8",  Dlpack::ieee},
    {"c64",   complex,            1,   8, 4, "c64",     "complex64",  "c8",  Dlpack::complex},
    {"c128",  complex,            1,  16, 8, "c128",    "complex128", "c16", Dlpack::complex},
    {"q4_0",  quantized,         32,  18, 1, "q4_0",    "",           "",    Dlpack::none},
    {"q4_1",  quantized,         32,  20, 1, "q4_1",    "",           "",    Dlpack::none},
    {"q5_0",  quantized,         32,  22, 1, "q5_0",    "",           "",    Dlpack::none},
    {"q5_1",  quantized,         32,  24, 1, "q5_1",    "",           "",    Dlpack::none},
    {"q8_0",  quantized,         32,  34, 1, "q8_0",    "",           "",    Dlpack::none},
    {"q4_k",  quantized,        256, 144, 1, "q4_k",    "",           "",    Dlpack::none},
    {"q5_k",  quantized,        256, 176, 1, "q5_k",    "",           "",    Dlpack::none},
    {"q6_k",  quantized,        256, 210, 1, "q6_k",    "",           "",    Dlpack::none},
    {"mxfp4", quantized,         32,  17, 1, "mxfp4",   "",           "",    Dlpack::none},
  });
  // clang-format on
}();

// Whether a number, perhaps from a file or another language, is one of DType's values.
constexpr bool is_type_code(std::uint64_t code) { return code < kTypeTable.size(); }

constexpr const TypeInfo& type_info(DType dtype) {
  return kTypeTable[static_cast<std::size_t>(dtype)];
}

// The first type whose row matches, if any does.
template <class Matches>
constexpr std::optional<DType> find_type(Matches matches) {
  for (std::size_t code = 0; code < kTypeTable.size(); ++code) {
    if (matches(kTypeTable[code])) return static_cast<DType>(code);
  }
  return std::nullopt;
}

constexpr bool is_floating(DType dtype) { return type_info(dtype).kind == TypeKind::floating; }
constexpr bool is_signed_integer(DType dtype) {
  return type_info(dtype).kind == TypeKind::signed_integer;
}
constexpr bool is_unsigned_integer(DType dtype) {
  return type_info(dtype).kind == TypeKind::unsigned_integer;
}
constexpr bool is_complex(DType dtype) { return type_info(dtype).kind == TypeKind::complex; }
constexpr bool is_quantized(DType dtype) { return type_info(dtype).kind == TypeKind::quantized; }
constexpr bool is_integer(DType dtype) {
  return is_signed_integer(dtype) || is_unsigned_integer(dtype);
}

// std::complex<Part>, or a class like it, so that this header need not include <complex>.
template <class T, class Part>
concept ComplexOf = std::is_same_v<typename T::value_type, Part> && sizeof(T) == 2 * sizeof(Part) &&
                    requires(const T& z) { T(z.real(), z.imag()); };
template <class T>
concept Complex = ComplexOf<T, float> || ComplexOf<T, double>;

}  // namespace detail

// Bytes per element, or for a quantised type per block.
constexpr std::size_t size_of(DType dtype) {
  return static_cast<std::size_t>(detail::type_info(dtype).block_bytes);
}

// "bool", "i8", ... "mxfp4".
ACCY_API std::string_view to_string(DType dtype);

template <class T>
concept Element =
    (std::is_integral_v<T> && sizeof(T) <= 8) || std::is_same_v<std::remove_const_t<T>, f16> ||
    std::is_same_v<std::remove_const_t<T>, bf16> || std::is_same_v<std::remove_const_t<T>, float> ||
    std::is_same_v<std::remove_const_t<T>, double> || detail::Complex<std::remove_const_t<T>>;

template <Element T>
inline constexpr DType dtype_of = [] {
  using U = std::remove_const_t<T>;
  if (std::is_same_v<U, bool>) return DType::boolean;
  if (std::is_same_v<U, f16>) return DType::f16;
  if (std::is_same_v<U, bf16>) return DType::bf16;
  if (std::is_same_v<U, float>) return DType::f32;
  if (std::is_same_v<U, double>) return DType::f64;
  if (detail::ComplexOf<U, float>) return DType::c64;
  if (detail::ComplexOf<U, double>) return DType::c128;
  const auto kind =
      std::is_signed_v<U> ? detail::TypeKind::signed_integer : detail::TypeKind::unsigned_integer;
  return *detail::find_type([&](const detail::TypeInfo& type) {
    return type.kind == kind && type.block_bytes == sizeof(U);
  });
}();

}  // namespace accy
