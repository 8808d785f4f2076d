// Rows as signed words, whose plain order is the one wanted.
//
// Keys alone become their codes. In a stable sort a word is a code above the key's position, so no
// two are equal and any algorithm is stable. Such words of 64 bits are kept within the positive
// normal doubles, which are ordered as their bits are, and have min and max instructions where
// 64-bit integers have none.
#pragma once

#include "families/sort/kernels/cpu/rows.hpp"

using given::kWholeCodes;  // whether a word has room for all of a key's code
using given::Word;         // i32 or i64

using UnsignedWord = Unsigned<sizeof(Word)>;
constexpr int kWordLanes = kLanes<Word>;
using Words = Vec<Word, kWordLanes>;
constexpr bool kWordsAreDoubles = kStable && sizeof(Word) == 8;
// No word is greater.
constexpr Word kPadding = kWordsAreDoubles ? Word(0x7ff0000000000000) : Word(~UnsignedWord(0) >> 1);

template <class To, class From, int N>
ACCY_FN Vec<To, N> resized(Vec<From, N> vector) {
  return __builtin_convertvector(vector, Vec<To, N>);
}

struct Packing {
  static constexpr UnsignedWord kBias = kWordsAreDoubles ? UnsignedWord(u64(1) << 52)
                                        : kStable        ? 0
                                                         : UnsignedWord(kPadding) + 1;

  Order order;
  int position_bits;
  // Where whole codes do not fit, words hold (code - base) >> dropped_bits.
  Bits base = 0;
  int dropped_bits = 0;

  ACCY_FN Word position_mask() const { return (Word(1) << position_bits) - 1; }

  template <int N>
  ACCY_FN Vec<Word, N> word(Vec<Bits, N> keys, Vec<Word, N> positions) const {
    auto codes = order.code(keys);
    if (!kWholeCodes) codes = (codes - base) >> Bits(dropped_bits);
    const auto wide = resized<UnsignedWord>(codes);
    if (!kStable) return resized<Word>(wide ^ kBias);
    return resized<Word>((wide << UnsignedWord(position_bits)) + kBias) | positions;
  }

  // Packs N keys from position i. `words` may be the keys' own memory.
  template <int N>
  ACCY_FN void pack(const Bits* keys, Word* words, Index i) const {
    store(words + i, word(load<N>(keys + i), lane_numbers<Word, N>() + Word(i)));
  }

  // A key and its value fit in a word, or else the narrower of them waits in `spare`.
  static constexpr bool kPairInWord = sizeof(Bits) + sizeof(Value) <= sizeof(Word);
  static constexpr bool kKeyWaits = sizeof(Bits) <= sizeof(Value);
  using Spare = If<kKeyWaits, Bits, Value>;

  // Replaces sorted words by the pairs they stand for. Every input is read here, before `unpack`
  // writes any output, so the two may be the same.
  ACCY_FN void gather(const Row& row, Word* words, Spare* spare, Index begin, Index end) const {
    const Packing packing = *this;
    const Row from = row;
#pragma clang loop unroll(disable) vectorize(disable)
    for (Index i = begin; i < end; ++i) {
      const Index source = words[i] & packing.position_mask();
      // Most keys can be had from their words, which saves a trip to memory.
      const Bits code = Bits(Bits((words[i] - kBias) >> packing.position_bits) + packing.base);
      const bool known = packing.dropped_bits == 0 && !packing.order.is_shared(code);
      const Bits key = known ? packing.order.key(code) : from.keys[source];
      if constexpr (kPairInWord) {
        words[i] = Word(UnsignedWord(from.values[source]) << kKeyBits | key);
      } else {
        words[i] = kKeyWaits ? Word(from.values[source]) : Word(key);
        spare[i] = kKeyWaits ? Spare(key) : Spare(from.values[source]);
      }
    }
  }

  // Writes N outputs from position i. `words` may be the output's own memory.
  template <int N>
  ACCY_FN void unpack(const Row& row, const Word* words, const Spare* spare, Index i) const {
    const auto bits = resized<UnsignedWord>(load<N>(words + i));
    if constexpr (kIndices) {
      store(row.values_out + i, resized<Value>(bits & UnsignedWord(position_mask())));
    } else if constexpr (!kValues) {
      store(row.keys_out + i, order.key(resized<Bits>(bits ^ kBias)));
    } else if constexpr (kPairInWord) {
      store(row.keys_out + i, resized<Bits>(bits));
      store(row.values_out + i, resized<Value>(bits >> kKeyBits));
    } else if constexpr (kKeyWaits) {
      store(row.keys_out + i, resized<Bits>(load<N>(spare + i)));
      store(row.values_out + i, resized<Value>(bits));
    } else {
      store(row.keys_out + i, resized<Bits>(bits));
      store(row.values_out + i, resized<Value>(load<N>(spare + i)));
    }
  }
};
