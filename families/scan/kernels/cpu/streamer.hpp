// Writes a sweep's vectors with non-temporal stores. Only aligned vectors of whole cache lines can
// be streamed. But where grouping decides the bits, a sweep's vectors start at fixed positions,
// wherever those lie in memory. Then each aligned vector is the end of one of them and the start of
// the next.
#pragma once

#include "families/scan/kernels/cpu/block.hpp"

using given::kStream;  // whether out is written past the caches

// Whether grouping decides the bits. If not, a sweep starts its vectors at a cache line. Totals
// narrower than 4 bytes are integers, which never round.
constexpr bool kFixedGroups = (kFloatSum || !kCommutative) && sizeof(Acc) >= 4;

// Word i of the result is word sources[i].
template <int N>
ACCY_FN Vec<i32, N> pick_words(Vec<i32, N> words, Vec<i32, N> sources) {
#ifdef __AVX512F__
  if constexpr (N == 16) return __builtin_ia32_permvarsi512(words, sources);
#endif
#ifdef __AVX2__
  if constexpr (N == 8) return __builtin_ia32_permvarsi256(words, sources);
#endif
  return __builtin_shufflevector(words, sources);
}

// Vectors come in the order of the scan, each with its lanes in the order of memory.
class Streamer {
 public:
  static constexpr Index kLine = greater<Index>(kCacheLine / sizeof(Out), kWidth);

  // How many positions lie between that one and the start of a line.
  ACCY_FN static Index until_line(const Out* out, Index position) {
    constexpr int kBytes = kLine * sizeof(Out);
    if constexpr (kDirection > 0) return until_aligned<kBytes>(out + position);
    return (kLine - until_aligned<kBytes>(out - position + 1)) % kLine;
  }

  Streamer() = default;
  // For the vectors that fit from position `first` to `end`.
  ACCY_FN Streamer(Out* out, Index first, Index end)
      : out_(out), first_(first), end_(end - u64(end - first) % kWidth) {
    const Index head = until_line(out, first);
    late_ = kFixedGroups ? u64(-head) % kWidth : 0;
    first_streamed_ = first + head + late_;
    streamed_ = greater<Index>(end_ - first_streamed_, 0) & -kLine;
#pragma unroll
    for (int i = 0; i < kWords; ++i) sources_[i] = i;
    sources_ -= int(kDirection * late_ * kWords / kWidth);
    carried_ = (sources_ < 0) | (sources_ >= kWords);
    sources_ &= kWords - 1;
  }

  // For vectors that lie at least kLine from both ends.
  template <int Count>
  ACCY_FN void put_inside(const Vector (&vectors)[Count], Index position) {
    realign(vectors, [&](int v, Vector aligned) { stream_at(position + v * kWidth, aligned); });
  }

  ACCY_FN void put(Vector vector, Index position) {
    realign({vector}, [&](int, Vector aligned) __attribute__((always_inline)) {
      if (u64(position - first_streamed_) < u64(streamed_)) {
        stream_at(position, aligned);
      } else if (late_ == 0 || position > first_) {
        store_as(aligned_at(position), aligned);
      } else {
        store_singly(vector, position, 0, kWidth - late_);
      }
    });
    if (position + kWidth == end_) store_singly(vector, position, kWidth - late_, kWidth);
  }

 private:
  static constexpr int kWords = kStream ? kVectorBytes / 4 : 1;
  using Words = Vec<i32, kWords>;

  // Calls write(v, the aligned vector that ends within vectors[v]).
  template <class V, int Count, class Write>
  ACCY_FN void realign(const V (&vectors)[Count], Write write) {
    if (late_ == 0) {
#pragma unroll
      for (int v = 0; v < Count; ++v) write(v, vectors[v]);
    } else if constexpr (kFixedGroups && kStream) {
      if (late_ == kWidth / 2) {
        // The quicker way, for what the usual allocators give.
        constexpr auto kHalves = [](int i) {
          return (i + kWidth - kDirection * kWidth / 2) % (2 * kWidth);
        };
#pragma unroll
        for (int v = 0; v < Count; ++v) {
          write(v, permute(kept_, vectors[v], kHalves));
          kept_ = vectors[v];
        }
        return;
      }
#pragma unroll
      for (int v = 0; v < Count; ++v) {
        const auto rotated = bit_cast<V>(pick_words(bit_cast<Words>(vectors[v]), sources_));
        write(v, select(bit_cast<Mask<V>>(carried_) < 0, kept_, rotated));
        kept_ = rotated;
      }
    }
  }

  ACCY_FN Out* aligned_at(Index position) const {
    return out_ + (position - late_) * kDirection - (kDirection < 0 ? kWidth - 1 : 0);
  }
  ACCY_FN void stream_at(Index position, Vector aligned) const {
    stream(reinterpret_cast<Raw<Out>*>(aligned_at(position)), cast<Out>(aligned));
  }
  ACCY_FN void store_singly(Vector vector, Index position, Index first, Index end) const {
#pragma clang loop vectorize(disable) unroll(disable)
    for (Index i = first; i < end; ++i) {
      out_[(position + i) * kDirection] = cast<Out>(vector[kDirection < 0 ? kWidth - 1 - i : i]);
    }
  }

  Out* out_;
  Index first_, end_;
  Index late_;            // by how many positions a vector starts after an aligned one
  Index first_streamed_;  // the position of the first vector whose aligned one is streamed
  Index streamed_;        // and how many positions that holds for
  Words sources_, carried_;
  Vector kept_{};  // of the vector before
};
