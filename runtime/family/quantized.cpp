#include "runtime/family/quantized.hpp"

#include <cmath>
#include <cstring>
#include <span>

#include "runtime/family/host.hpp"
#include "runtime/family/layout.hpp"

namespace accy {
namespace {

// Fields are little-endian, and at any address.
double f16_at(const std::uint8_t* field) { return load(field, DType::f16).as<double>(); }

// Code i of `bits` bits, where each run of `run` bytes holds that many codes in its lowest bits,
// as many in the next bits up, and so on.
int code_at(const std::uint8_t* bytes, int bits, int run, int i) {
  const int per_byte = 8 / bits;
  const int byte = bytes[i / (run * per_byte) * run + i % run];
  return byte >> (i / run % per_byte * bits) & ((1 << bits) - 1);
}

// q5_0 and q5_1: 32 fifth bits, and then the nibbles.
int five_bits_at(const std::uint8_t* bytes, int i) {
  return 16 * code_at(bytes, 1, 1, i) + code_at(bytes + 4, 4, 16, i);
}

// q4_k and q5_k start with d, dmin, and a scale and a minimum of 6 bits for each 32 weights.
double with_scale_and_minimum(const std::uint8_t* block, int i, int code) {
  const std::uint8_t* s = block + 4;
  const int j = i / 32;
  const int scale = j < 4 ? s[j] & 63 : (s[j + 4] & 15) + 16 * (s[j - 4] >> 6);
  const int minimum = j < 4 ? s[j + 4] & 63 : (s[j + 4] >> 4) + 16 * (s[j] >> 6);
  return f16_at(block) * scale * code - f16_at(block + 2) * minimum;
}

double exact_weight(const std::uint8_t* block, DType dtype, int i) {
  switch (dtype) {
    case DType::q4_0: return f16_at(block) * (code_at(block + 2, 4, 16, i) - 8);
    case DType::q4_1: return f16_at(block) * code_at(block + 4, 4, 16, i) + f16_at(block + 2);
    case DType::q5_0: return f16_at(block) * (five_bits_at(block + 2, i) - 16);
    case DType::q5_1: return f16_at(block) * five_bits_at(block + 4, i) + f16_at(block + 2);
    case DType::q8_0: return f16_at(block) * static_cast<std::int8_t>(block[2 + i]);
    case DType::q4_k: return with_scale_and_minimum(block, i, code_at(block + 16, 4, 32, i));
    case DType::q5_k:
      return with_scale_and_minimum(
          block, i, 16 * code_at(block + 16, 1, 32, i) + code_at(block + 48, 4, 32, i));
    case DType::q6_k:
      return f16_at(block + 208) * static_cast<std::int8_t>(block[192 + i / 16]) *
             (code_at(block, 4, 64, i) + 16 * code_at(block + 128, 2, 32, i) - 32);
    case DType::mxfp4: {
      constexpr double kValues[] = {0, 0.5, 1, 1.5, 2, 3, 4, 6, 0, -0.5, -1, -1.5, -2, -3, -4, -6};
      return std::ldexp(kValues[code_at(block + 1, 4, 16, i)], block[0] - 127);
    }
    default: refuse("{} is not quantised", dtype);
  }
}

// Gives a block of random bytes scales that suit the kind, or with `zero` none but zeros.
void set_scales(std::span<std::uint8_t> block, DType dtype, Weights kind, bool zero,
                Random& random) {
  const bool whole = kind == Weights::whole;
  // An f16 that multiplies integers of up to `largest`.
  const auto set = [&](int at, int largest) {
    const Index most = std::min<Index>(kLargestWholeWeight / 2 / largest, 3);
    const double size = whole ? double(random.between(1, std::max<Index>(most, 1)))
                              : (1 + random.unit()) / (2 * largest);
    store(&block[at], DType::f16, zero ? 0 : random.chance(0.5) ? size : -size);
  };
  switch (dtype) {
    case DType::q4_0: return set(0, 8);
    case DType::q5_0: return set(0, 16);
    case DType::q8_0: return set(0, 128);
    case DType::q4_1:
    case DType::q5_1: set(0, dtype == DType::q4_1 ? 15 : 31); return set(2, 1);
    case DType::q4_k:
    case DType::q5_k:
      // Scales below 8, and minimums below 32: 7 * 31 + 31 is within the limit.
      for (int j = 0; whole && j < 12; ++j) block[4 + j] &= j < 4 ? 0x07 : j < 8 ? 0x5f : 0xf7;
      set(0, 63 * (dtype == DType::q4_k ? 15 : 31));
      return set(2, 2 * 63);
    case DType::q6_k:
      for (int j = 0; whole && j < 16; ++j) block[192 + j] = std::uint8_t(random.between(-8, 8));
      return set(208, 128 * 32);
    default:
      if (zero) std::ranges::fill(block, 0);
      block[0] = std::uint8_t(whole ? random.between(128, 130) : random.between(122, 124));
  }
}

}  // namespace

float weight_of(const std::uint8_t* block, DType dtype, int i) {
  return static_cast<float>(exact_weight(block, dtype, i));
}

void fill_weights(const Tensor& tensor, Random& random, Weights kind, double density) {
  const DType dtype = tensor.dtype();
  const int along = *Layout::of(tensor).block_axis();
  const Index blocks = tensor.shape()[along] / type_info(dtype).block_elements;
  Dims rows = tensor.shape();
  for (int axis = 0; axis < tensor.rank(); ++axis) {
    if (axis == along || tensor.strides()[axis] == 0) rows[axis] = std::min<Index>(rows[axis], 1);
  }
  const std::size_t size = size_of(dtype);
  for_each_index(rows, [&](const Dims& row) {
    auto* const first = reinterpret_cast<std::uint8_t*>(element_at(tensor, row));
    for (Index number = 0; number < blocks; ++number) {
      const std::span block(first + number * size, size);
      for (std::size_t at = 0; at < size; at += sizeof(std::uint64_t)) {
        const std::uint64_t bits = random.bits();
        std::memcpy(&block[at], &bits, std::min(sizeof bits, size - at));
      }
      set_scales(block, dtype, kind, !random.chance(density), random);
    }
  });
}

}  // namespace accy
