// Conversions between doubles and the bits of PTX's float types.
#pragma once

#include <algorithm>
#include <bit>
#include <cfenv>
#include <cmath>

#include "tests/gpusim/machine/kernel.hpp"

namespace gpusim {

inline constexpr u32 kCanonicalNan = 0x7fffffff;

// The modifiers of a float instruction, kept in its `mode`.
enum FloatFlags : u32 {
  kFtz = 1,
  kSat = 2,
  kRelu = 4,
  kKeepNan = 8,
  kFinite = 16,
  kWhole = 32,
  kTiesAway = 64,
};

inline bool is_packed(Type type) { return type == Type::f16x2 || type == Type::bf16x2; }
inline Type element_of(Type type) {
  return type == Type::f16x2 ? Type::f16 : type == Type::bf16x2 ? Type::bf16 : type;
}

inline float half_to_float(u32 bits) {
  const u32 magnitude = (bits & 0x7fff) << 13;
  const float value = magnitude >= 0x0f800000 ? std::bit_cast<float>(magnitude | 0x7f800000)
                                              : std::bit_cast<float>(magnitude) * 0x1p112F;
  return std::bit_cast<float>(std::bit_cast<u32>(value) | (bits & 0x8000) << 16);
}

inline double to_double(u64 bits, Type type) {
  const u32 low = bits;
  switch (type) {
    case Type::f16: return half_to_float(low);
    case Type::bf16: return std::bit_cast<float>(low << 16);
    case Type::tf32: return std::bit_cast<float>(low & ~0x1fffU);
    case Type::f32: return std::bit_cast<float>(low);
    default: return std::bit_cast<double>(bits);
  }
}

// Rounds once to a format of at most 32 bits.
inline u32 round_to_format(double value, int exponent_bits, int fraction_bits, Rounding rounding) {
  const u32 sign_bit = 1U << (exponent_bits + fraction_bits);
  const u32 infinity = sign_bit - (1U << fraction_bits);
  const u32 sign = std::signbit(value) ? sign_bit : 0;
  if (std::isnan(value)) return sign_bit - 1;
  if (std::isinf(value)) return sign | infinity;
  const int least = 2 - (1 << (exponent_bits - 1));
  const int exponent =
      std::max(static_cast<int>(std::bit_cast<u64>(value) >> 52 & 0x7ff) - 1023, least);
  const double units =
      std::abs(value) * std::bit_cast<double>(u64(1023 + fraction_bits - exponent) << 52);
  const bool away = rounding == (sign != 0 ? Rounding::down : Rounding::up);
  const bool nearest = rounding == Rounding::nearest;
  const double whole = nearest ? std::nearbyint(units)
                       : away  ? std::ceil(units)
                               : std::floor(units);
  const u64 magnitude = (u64(exponent - least) << fraction_bits) + static_cast<u64>(whole);
  return sign | std::min<u64>(magnitude, nearest || away ? infinity : infinity - 1);
}

inline u64 from_double(double value, Type type, Rounding rounding = Rounding::nearest) {
  switch (type) {
    case Type::f16: return round_to_format(value, 5, 10, rounding);
    case Type::bf16: return round_to_format(value, 8, 7, rounding);
    case Type::tf32: return round_to_format(value, 8, 10, rounding) << 13;
    case Type::f32: return round_to_format(value, 8, 23, rounding);
    default: return std::bit_cast<u64>(value);
  }
}

// a + b, rounded to odd, so that rounding it again to a narrower type is as good as rounding once.
inline double sticky_sum(double a, double b) {
  const double sum = a + b;
  const double b_part = sum - a;
  const double error = (a - (sum - b_part)) + (b - b_part);
  if (error == 0 || !std::isfinite(sum) || (std::bit_cast<u64>(sum) & 1) != 0) return sum;
  return std::nextafter(sum, error * INFINITY);
}

inline double flush_subnormal(double value, Type type) {
  const double least = type == Type::f16 ? 0x1p-14 : type == Type::f64 ? 0x1p-1022 : 0x1p-126;
  return std::abs(value) < least ? std::copysign(0.0, value) : value;
}

// min and max: a NaN loses to a number, and -0 is below +0.
template <bool kMax, class T>
T float_extreme(T a, T b) {
  if (std::isunordered(a, b)) return std::isnan(a) ? b : a;
  if (a == b) return std::signbit(a) != kMax ? a : b;
  return (a > b) == kMax ? a : b;
}

inline void set_host_rounding(Rounding rounding) {
  constexpr int kModes[] = {FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD};
  std::fesetround(kModes[static_cast<int>(rounding)]);
}

}  // namespace gpusim
