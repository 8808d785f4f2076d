// The order of keys, as unsigned codes that every sort kernel compares in their place.
//
// Signedness and direction arrive as a mask, `args.flip`, so they cost no compile. Every row has
// `args.length` keys, and `args.rows` walks the four arrays of a Row.
#pragma once

using given::Bits, given::Value;  // unsigned, as wide as a key and as a value or index
using given::Key;                 // a floating type, boolean, or else unsigned
using given::kValues,
    given::kIndices;  // whether values, or the keys' positions, move with the keys

// Whether something travels with the keys, so that the order of equal keys shows.
constexpr bool kStable = kValues || kIndices;
constexpr int kKeyBits = 8 * sizeof(Bits);

// V is Bits or, on the CPU, a vector of it.
struct Order {
  static constexpr Bits kOnes = Bits(~Bits(0));
  static constexpr Bits kMagnitude = kOnes >> 1;
  static constexpr Bits kSign = kMagnitude + 1;
  static constexpr int kFractionBits = kSame<Key, f64>    ? 52
                                       : kSame<Key, f32>  ? 23
                                       : kSame<Key, f16>  ? 10
                                       : kSame<Key, bf16> ? 7
                                                          : 0;
  static_assert(kFractionBits > 0 || !kIsFloating<Key>);
  static constexpr Bits kInfinity = kMagnitude >> kFractionBits << kFractionBits;
  // Takes -infinity to code 0, so that the negative NaNs below it wrap around to the top.
  static constexpr Bits kRotation = kInfinity + 1;

  Bits flip;

  // With kStable, equal keys have equal codes. Without, no two bit patterns do, so a sorted row
  // does not depend on how it was sorted.
  template <class V>
  ACCY_FN V code(V bits) const {
    if constexpr (kIsFloating<Key> && kStable) {
      const V magnitude = bits & kMagnitude;
      const V negative = sign_mask(bits);
      const V number = V(V(V(magnitude ^ negative) - negative) + kInfinity);
      return V((magnitude > kInfinity ? V(kOnes) : number) ^ flip);
    } else if constexpr (kIsFloating<Key>) {
      return V(V(mirror_negatives(bits) + kRotation) ^ flip);
    } else if constexpr (kSame<Key, boolean> && kStable) {
      return V((bits != Bits(0) ? V(kOnes) : bits) ^ flip);
    } else {
      return V(bits ^ flip);
    }
  }

  // Whether keys of different bits have this code.
  ACCY_FN bool is_shared(Bits code) const {
    const Bits plain = code ^ flip;
    if (kIsFloating<Key>) return kStable && (plain == kInfinity || plain == kOnes);
    return kStable && kSame<Key, boolean>;
  }

  // The key of a code that is not shared.
  template <class V>
  ACCY_FN V key(V code) const {
    if constexpr (kIsFloating<Key> && kStable) {
      const V number = V(V(code ^ flip) - kInfinity);
      return mirror_negatives(V(number + sign_mask(number)));
    } else if constexpr (kIsFloating<Key>) {
      return mirror_negatives(V(V(code ^ flip) - kRotation));
    } else {
      return V(code ^ flip);
    }
  }

  // A key whose code is all ones, to pad with.
  ACCY_FN Bits last_key() const {
    if (kIsFloating<Key> && kStable) return flip == 0 ? kOnes : Bits(kSign | kInfinity);
    return key(Bits(kOnes));
  }

 private:
  template <class V>
  ACCY_FN static V sign_mask(V bits) {
    return V(-V(bits >> (kKeyBits - 1)));
  }
  // Between sign-and-magnitude and two's complement, either way.
  template <class V>
  ACCY_FN static V mirror_negatives(V bits) {
    return V(bits ^ V(sign_mask(bits) & kMagnitude));
  }
};

// One contiguous row. An output may be its input. `values` is there with kValues, and `values_out`
// with kStable: it takes the indices with kIndices, which has no final keys.
struct Row {
  const Bits* keys;
  const Value* values;
  Bits* keys_out;
  Value* values_out;
};

ACCY_FN Row row_at(const Args& args, Index row) {
  const auto at = args.rows.at(row);
  return {args.keys + at[0], args.values + at[1], args.keys_out + at[2], args.values_out + at[3]};
}

ACCY_FN Order order_of(const Args& args) { return {Bits(args.flip)}; }
