// GGUF's quantised formats. A block of kWeights weights takes kBytes bytes at any address, and
//
//   weight = scale * (code - kBias) + offset
//
// where a code is an integer from 0 to kTop, and a group of kGroup neighbours shares the scale and
// any offset. The product is exact in f32, so a weight is rounded at most once. Any bytes decode.
//
// A decoder gives codes(block, quad), the codes of four neighbours as the bytes of a word, and
// scale(block, group) and offset(block, group). It reads the block through an object with
//
//   word(i)            word i of the body, which is a multiple of 16 bytes from byte kBody on
//   field<T>(offset)   the u8, u16 or u32 at a constant offset outside the body
//
// Those may give vectors, so the same decoder serves one block, or one in each lane.
#pragma once

#include "families/common/kernels/element.hpp"

namespace gguf {

constexpr u32 kEachByte = 0x01010101;

template <int Weights, int Bytes, int Top, int Bias, bool HasOffset = false>
struct Format {
  static constexpr int kWeights = Weights;
  static constexpr int kBytes = Bytes;
  static constexpr int kBody = Bytes % 16;
  static constexpr int kGroup = 32;
  static constexpr int kTop = Top;
  static constexpr int kBias = Bias;
  static constexpr bool kHasOffset = HasOffset;

  u8 bytes[Bytes];
};

// The f16 in the low half.
template <class Word>
ACCY_FN auto half(Word word) {
  return casts::from_f16(convert<u16>(word));
}

// The `Bits` bits of each byte from bit `first` up.
template <int Bits, class Word, class Number>
ACCY_FN Word each_byte(Word word, Number first) {
  return word >> first & ((1U << Bits) - 1) * kEachByte;
}

// Of a body of 16 bytes: their low halves, and then their high halves.
template <class Block>
ACCY_FN auto nibbles(const Block& block, u32 quad) {
  return each_byte<4>(block.word(quad % 4), quad / 4 * 4);
}

// Moves a quad's four of the 32 bits to bit 4 of each byte.
template <class Word>
ACCY_FN Word fifth_bits(Word bits, u32 quad) {
  return (bits >> 4 * quad & 0xfU) * 0x02040810U & 0x10 * kEachByte;
}

// What q4_k and q5_k share: two f16, and then six bits for each group's multiple of either.
template <int Bytes, int Top>
struct SuperBlock : Format<256, Bytes, Top, 0, true> {
  template <class Block>
  ACCY_FN static auto scale(const Block& block, u32 group) {
    return half(block.word(0)) * multiple(block.word(1), block.word(3), group);
  }
  template <class Block>
  ACCY_FN static auto offset(const Block& block, u32 group) {
    return -half(block.word(0) >> 16) * multiple(block.word(2), block.word(3) >> 4, group);
  }

 private:
  template <class Word>
  ACCY_FN static auto multiple(Word first, Word nibbles, u32 group) {
    const Word four = group < 4 ? first : each_byte<4>(nibbles, 0) | each_byte<2>(first, 6) << 4;
    return convert<f32>(convert<i32>(four >> group % 4 * 8 & 0x3fU));
  }
};

}  // namespace gguf

struct q8_0 : gguf::Format<32, 34, 255, 128> {
  template <class Block>
  ACCY_FN static auto codes(const Block& block, u32 quad) {
    return block.word(quad) ^ 0x80 * gguf::kEachByte;
  }
  template <class Block>
  ACCY_FN static auto scale(const Block& block, u32 /*group*/) {
    return gguf::half(block.template field<u16>(0));
  }
};

struct q4_0 : gguf::Format<32, 18, 15, 8> {
  template <class Block>
  ACCY_FN static auto codes(const Block& block, u32 quad) {
    return gguf::nibbles(block, quad);
  }
  template <class Block>
  ACCY_FN static auto scale(const Block& block, u32 /*group*/) {
    return gguf::half(block.template field<u16>(0));
  }
};

struct q4_1 : gguf::Format<32, 20, 15, 0, true> {
  template <class Block>
  ACCY_FN static auto codes(const Block& block, u32 quad) {
    return gguf::nibbles(block, quad);
  }
  template <class Block>
  ACCY_FN static auto scale(const Block& block, u32 /*group*/) {
    return gguf::half(block.template field<u32>(0));
  }
  template <class Block>
  ACCY_FN static auto offset(const Block& block, u32 /*group*/) {
    return gguf::half(block.template field<u32>(0) >> 16);
  }
};

struct q5_0 : gguf::Format<32, 22, 31, 16> {
  template <class Block>
  ACCY_FN static auto codes(const Block& block, u32 quad) {
    return gguf::nibbles(block, quad) | gguf::fifth_bits(block.template field<u32>(2), quad);
  }
  template <class Block>
  ACCY_FN static auto scale(const Block& block, u32 /*group*/) {
    return gguf::half(block.template field<u16>(0));
  }
};

struct q5_1 : gguf::Format<32, 24, 31, 0, true> {
  template <class Block>
  ACCY_FN static auto codes(const Block& block, u32 quad) {
    return gguf::nibbles(block, quad) | gguf::fifth_bits(block.template field<u32>(4), quad);
  }
  template <class Block>
  ACCY_FN static auto scale(const Block& block, u32 /*group*/) {
    return gguf::half(block.template field<u32>(0));
  }
  template <class Block>
  ACCY_FN static auto offset(const Block& block, u32 /*group*/) {
    return gguf::half(block.template field<u32>(0) >> 16);
  }
};

// Two groups share 32 bytes, as their low and high halves.
struct q4_k : gguf::SuperBlock<144, 15> {
  template <class Block>
  ACCY_FN static auto codes(const Block& block, u32 quad) {
    return gguf::each_byte<4>(block.word(4 + quad / 16 * 8 + quad % 8), quad / 8 % 2 * 4);
  }
};

// The same, after 32 bytes that have a fifth bit for each group.
struct q5_k : gguf::SuperBlock<176, 31> {
  template <class Block>
  ACCY_FN static auto codes(const Block& block, u32 quad) {
    return gguf::each_byte<4>(block.word(12 + quad / 16 * 8 + quad % 8), quad / 8 % 2 * 4) |
           gguf::each_byte<1>(block.word(4 + quad % 8), quad / 8) << 4;
  }
};

// Each half has 64 bytes of low bits, and further on 32 of high bits. Then come an i8 for each
// group, and the f16 that it multiplies. `quad` and `group` may be vectors, for different parts of
// one block in each lane.
struct q6_k : gguf::Format<256, 210, 63, 32> {
  static constexpr int kBody = 0;
  static constexpr int kGroup = 16;

  template <class Block, class Number>
  ACCY_FN static auto codes(const Block& block, Number quad) {
    return gguf::each_byte<4>(block.word(quad / 32 * 16 + quad % 16), quad / 16 % 2 * 4) |
           gguf::each_byte<2>(block.word(32 + quad / 32 * 8 + quad % 8), quad / 8 % 4 * 2) << 4;
  }
  template <class Block, class Number>
  ACCY_FN static auto scale(const Block& block, Number group) {
    const auto multiple = convert<i32>(block.word(48 + group / 4) << (24 - group % 4 * 8)) >> 24;
    return gguf::half(block.template field<u16>(208)) * convert<f32>(multiple);
  }
};

// A nibble is a sign and one of 0, 0.5, 1, 1.5, 2, 3, 4 and 6. Codes are twice that, and the scale
// half of a power of two. Unlike the others' scales, it has all of f32's range.
struct mxfp4 : gguf::Format<32, 17, 28, 16> {
  template <class Block>
  ACCY_FN static auto codes(const Block& block, u32 quad) {
    using gguf::each_byte, gguf::kEachByte;
    const auto nibbles = gguf::nibbles(block, quad);
    const auto rank = each_byte<3>(nibbles, 0);
    const auto from_four = rank & each_byte<1>(nibbles, 2) * 3U;
    const auto magnitude = rank + from_four + each_byte<1>(rank + kEachByte, 3) * 2U;
    const auto negative = magnitude & each_byte<1>(nibbles, 3) * 15U;
    return kBias * kEachByte + magnitude - 2U * negative;
  }
  template <class Block>
  ACCY_FN static auto scale(const Block& block, u32 /*group*/) {
    const auto exponent = convert<u32>(block.template field<u8>(0));
    const auto subnormal = (exponent + 1U) << 21;
    const auto bits = select(exponent < 2U, subnormal, (exponent - 1U) << 23);
    return bit_cast<Like<f32, decltype(+bits)>>(bits);
  }
};

template <class T>
concept Quantized = requires { T::kWeights; };

// Reads one block where it lies.
template <Quantized Format>
struct StoredBlock {
  const u8* bytes;

  template <class T>
  ACCY_FN T field(int offset) const {
    struct Unaligned {
      u8 bytes[sizeof(T)];
    };
    return bit_cast<T>(*reinterpret_cast<const Unaligned*>(bytes + offset));
  }
  ACCY_FN u32 word(u32 i) const { return field<u32>(Format::kBody + 4 * i); }
};

// The weights of a group that have these codes: lanes of i32, or one.
template <Quantized Format, class Block, class Codes>
ACCY_FN auto weights_of(const Block& block, u32 group, Codes codes) {
  const auto scaled = Format::scale(block, group) * convert<f32>(codes - Format::kBias);
  if constexpr (Format::kHasOffset) {
    return scaled + Format::offset(block, group);
  } else {
    return scaled;
  }
}

// Weight i of a block.
template <Quantized Format, class Block>
ACCY_FN auto weight_of(const Block& block, u32 i) {
  const auto code = convert<i32>(Format::codes(block, i / 4) >> i % 4 * 8 & 0xffU);
  return weights_of<Format>(block, i / Format::kGroup, code);
}

// Steps by weights, as strides count, and reads them decoded.
template <Quantized Format>
struct WeightPointer {
  const Format* blocks;
  Index index = 0;  // from there; it may be negative

  ACCY_FN u32 within() const { return u32(index) % Format::kWeights; }
  ACCY_FN StoredBlock<Format> block() const {
    static_assert(sizeof(Format) == Format::kBytes);
    constexpr int kShift = Format::kWeights == 32 ? 5 : 8;
    return {reinterpret_cast<const u8*>(blocks + (index >> kShift))};
  }

  ACCY_FN WeightPointer operator+(Index weights) const { return {blocks, index + weights}; }
  ACCY_FN f32 operator*() const { return weight_of<Format>(block(), within()); }
  ACCY_FN f32 operator[](Index i) const { return *(*this + i); }
};

template <class T>
struct PointerOf {
  using Type = const T*;
};
template <Quantized T>
struct PointerOf<T> {
  using Type = WeightPointer<T>;
};
// To the elements of any input: `Pointer<In>{args.x} + offset`.
template <class T>
using Pointer = typename PointerOf<T>::Type;

// Of an element, or of a weight's block.
template <class T>
ACCY_FN const u8* address_of(const T* element) {
  return reinterpret_cast<const u8*>(element);
}
template <Quantized Format>
ACCY_FN const u8* address_of(WeightPointer<Format> weight) {
  return weight.block().bytes;
}

// What that many elements take, or that many weights in whole blocks.
template <class T>
ACCY_FN constexpr Index bytes_for(Index elements) {
  if constexpr (Quantized<T>) elements /= T::kWeights;
  return elements * Index{sizeof(T)};
}

#ifndef __CUDA_ARCH__
// N neighbours, from a multiple of N. N is a power of two.
template <class Acc, int N, Quantized Format>
ACCY_FN auto load_as(WeightPointer<Format> from) {
  Vec<f32, N> weights;
  if constexpr (N < 4) {
#pragma unroll
    for (int i = 0; i < N; ++i) weights[i] = from[i];
  } else if constexpr (N > Format::kGroup) {
    weights.lo = load_as<f32, N / 2>(from);
    weights.hi = load_as<f32, N / 2>(from + N / 2);
  } else {
    const u32 first = from.within() / N * N;
    u32 words[N / 4];
#pragma unroll
    for (u32 i = 0; i < N / 4; ++i) words[i] = Format::codes(from.block(), first / 4 + i);
    const auto codes = convert<i32>(load<N>(reinterpret_cast<const u8*>(words)));
    weights = weights_of<Format>(from.block(), first / Format::kGroup, codes);
  }
  return cast<Acc>(weights);
}
#endif
