// The order of keys, as unsigned codes that can be compared in their place. NaN of either sign is
// the greatest key, and -0 equals +0.
#pragma once

// Key is a floating type, boolean, or else an integer, whose sign `flip` accounts for. V is Bits
// or, on the CPU, a vector of it.
template <class Key, bool Stable>
struct KeyOrder {
  using Bits = Unsigned<sizeof(Key)>;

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

  Bits flip;  // the bits to invert in each code

  // With Stable, equal keys have equal codes. Without, no two bit patterns do, so a sorted row
  // does not depend on how it was sorted.
  template <class V>
  ACCY_FN V code(V bits) const {
    if constexpr (kIsFloating<Key> && Stable) {
      const V magnitude = bits & kMagnitude;
      const V negative = sign_mask(bits);
      const V number = V(V(V(magnitude ^ negative) - negative) + kInfinity);
      return V((magnitude > kInfinity ? V(kOnes) : number) ^ flip);
    } else if constexpr (kIsFloating<Key>) {
      return V(V(mirror_negatives(bits) + kRotation) ^ flip);
    } else if constexpr (kSame<Key, boolean> && Stable) {
      return V((bits != Bits(0) ? V(kOnes) : bits) ^ flip);
    } else {
      return V(bits ^ flip);
    }
  }

  // Whether keys of different bits have this code.
  ACCY_FN bool is_shared(Bits code) const {
    const Bits plain = code ^ flip;
    if (kIsFloating<Key>) return Stable && (plain == kInfinity || plain == kOnes);
    return Stable && kSame<Key, boolean>;
  }

  // The key of a code that is not shared.
  template <class V>
  ACCY_FN V key(V code) const {
    if constexpr (kIsFloating<Key> && Stable) {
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
    if (kIsFloating<Key> && Stable) return flip == 0 ? kOnes : Bits(kSign | kInfinity);
    return key(Bits(kOnes));
  }

 private:
  template <class V>
  ACCY_FN static V sign_mask(V bits) {
    return V(-V(bits >> int(8 * sizeof(Bits) - 1)));
  }
  // Between sign-and-magnitude and two's complement, either way.
  template <class V>
  ACCY_FN static V mirror_negatives(V bits) {
    return V(bits ^ V(sign_mask(bits) & kMagnitude));
  }
};

// The codes of a key's bits: they ascend with the keys, and are equal where the keys are.
template <class Key, class V>
ACCY_FN V ascending_code(V bits) {
  using Order = KeyOrder<Key, true>;
  return Order{kIsSignedInteger<Key> ? Order::kSign : typename Order::Bits(0)}.code(bits);
}
