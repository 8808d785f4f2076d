// The out-of-line parts of the public value types.
#include <algorithm>
#include <bit>
#include <cmath>

#include "support/text.hpp"

namespace accy {
namespace {

// Rounds once, to nearest even, in integer arithmetic so that the caller's floating-point mode has
// no say.
template <int kFractionBits>
std::uint16_t narrow(double value) {
  constexpr int kBias = (1 << (14 - kFractionBits)) - 1;
  constexpr std::uint64_t kInfinity = std::uint64_t{2 * kBias + 1} << kFractionBits;
  const auto bits = std::bit_cast<std::uint64_t>(value);
  const std::uint64_t sign = bits >> 63 << 15;
  if (std::isnan(value)) return sign | kInfinity | 1U << (kFractionBits - 1);

  const int exponent = static_cast<int>(bits >> 52 & 0x7ff) - 1023 + kBias;
  const int dropped = 52 - kFractionBits + std::max(1 - exponent, 0);
  if (dropped > 53) return sign;
  const std::uint64_t significand = (bits & ((1ULL << 52) - 1)) | 1ULL << 52;
  const std::uint64_t just_under_half = (1ULL << (dropped - 1)) - 1;
  const std::uint64_t rounded =
      (significand + just_under_half + (significand >> dropped & 1)) >> dropped;
  // The leading one of `rounded` carries into the exponent.
  const std::uint64_t base = static_cast<std::uint64_t>(std::max(exponent - 1, 0)) << kFractionBits;
  return sign | std::min(base + rounded, kInfinity);
}

}  // namespace

f16::f16(double value) : bits(narrow<10>(value)) {}
bf16::bf16(double value) : bits(narrow<7>(value)) {}

f16::operator float() const {
  const std::uint32_t sign = (bits & 0x8000U) << 16;
  const std::uint32_t exponent = bits >> 10 & 0x1fU;
  const std::uint32_t fraction = bits & 0x3ffU;
  if (exponent == 0) {
    const float magnitude = static_cast<float>(fraction) * 0x1p-24F;
    return sign != 0 ? -magnitude : magnitude;
  }
  return std::bit_cast<float>(sign | (exponent == 31 ? 255 : exponent + 112) << 23 |
                              fraction << 13);
}

bf16::operator float() const { return std::bit_cast<float>(std::uint32_t{bits} << 16); }

std::string_view to_string(DType dtype) {
  return detail::is_type_code(static_cast<std::uint64_t>(dtype)) ? detail::type_info(dtype).name
                                                                 : "unknown";
}

void Dims::spill(const std::int64_t* items) {
  auto* block = new std::int64_t[std::bit_ceil(size_ + 1)];
  std::copy_n(items, size_, block);
  delete[] std::exchange(heap_, block);
}

std::string to_string(const Dims& dims) { return formatted("[{}]", joined_integers(dims)); }

std::string to_string(Device device) {
  return device.kind() == Device::Kind::cpu ? "cpu" : formatted("cuda:{}", device.index());
}

}  // namespace accy
