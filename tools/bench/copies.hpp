// The yardsticks of everything that memory limits.
#pragma once

#ifdef __SSE2__
#include <immintrin.h>
#endif

#include <cstring>

#include "tools/bench/data.hpp"

namespace accy::bench {

using CopyBytes = void (*)(char* to, const char* from, std::size_t bytes);

inline void library_copy(char* to, const char* from, std::size_t bytes) {
  std::memcpy(to, from, bytes);
}

// Stores past the caches, which spares reading the destination. `to` is aligned to a cache line.
inline void streaming_copy(char* to, const char* from, std::size_t bytes) {
  std::size_t done = 0;
#ifdef __AVX__
  for (; done + 32 <= bytes; done += 32) {
    _mm256_stream_si256(reinterpret_cast<__m256i*>(to + done),
                        _mm256_loadu_si256(reinterpret_cast<const __m256i*>(from + done)));
  }
  _mm_sfence();
#endif
  std::memcpy(to + done, from + done, bytes - done);
}

// Small arrays stay on one thread.
template <class T>
void threaded_copy(CopyBytes copy, const Array<T>& from, const Array<T>& to) {
  constexpr Index kPiece = 1 << 16;
  const Index size = std::ssize(from);
  in_parallel((size + kPiece - 1) / kPiece, [&](Index first, Index last) {
    copy(reinterpret_cast<char*>(&to[first * kPiece]),
         reinterpret_cast<const char*>(&from[first * kPiece]),
         (std::min(last * kPiece, size) - first * kPiece) * sizeof(T));
  });
}

}  // namespace accy::bench
