// A Pack as whole words, which is how it should cross memory and wait in registers. Left as a
// struct of narrow elements, it takes a register, and maybe an access, for each.
#pragma once

template <class Word>
ACCY_FN void store_word(Word* to, Word word) {
  *to = word;
}
// Spelled out, or NVRTC may split it to share code with a branch that stores single elements.
ACCY_FN void store_word(uint4* to, uint4 word) {
  asm volatile("st.global.v4.u32 [%0], {%1, %2, %3, %4};" ::"l"(__cvta_generic_to_global(to)),
               "r"(word.x), "r"(word.y), "r"(word.z), "r"(word.w)
               : "memory");
}

template <class T, int N>
struct Packed {
  // A lone complex element may be aligned only as its parts are.
  static constexpr int kAlignment = N == 1 ? sizeof(PartOf<T>) : sizeof(T) * N;
  using Word = If<(kAlignment >= 16), uint4, Unsigned<kAlignment>>;
  static constexpr int kWords = sizeof(T) * N / sizeof(Word);

  Word words[kWords];

  static ACCY_FN Packed of(const Pack<T, N>& pack) { return bit_cast<Packed>(pack); }
  ACCY_FN Pack<T, N> unpack() const { return bit_cast<Pack<T, N>>(*this); }

  // The memory is global, and aligned to a Word.
  static ACCY_FN Packed load(const T* from) {
    Packed packed;
#pragma unroll
    for (int i = 0; i < kWords; ++i) packed.words[i] = reinterpret_cast<const Word*>(from)[i];
    return packed;
  }
  ACCY_FN void store(T* to) const {
#pragma unroll
    for (int i = 0; i < kWords; ++i) store_word(reinterpret_cast<Word*>(to) + i, words[i]);
  }
};
