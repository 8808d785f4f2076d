// One thread's pass over part of a row. Each vector is scanned by itself in log2(N) steps, then
// joined to the carry. The next carry takes one more join, so that is all that one vector waits on
// another for.
//
// kDirection is the step of all three tensors, 1 or -1; or 0 if they are strided, when elements are
// taken one at a time. A vector is read before it is written, so out may be x.
#pragma once

#include "families/common/kernels/cpu_vector.hpp"
#include "families/scan/kernels/run.hpp"

// Floating-point joins are slow enough for the carry to set the pace, unless it spans two
// registers.
constexpr int kWidth = kDirection == 0 ? 1 : kLanes<Acc> * (kIsFloating<Acc> ? 2 : 1);

template <class V, class Pick>
ACCY_FN Run<V> permute(Run<V> a, Run<V> b, Pick pick) {
  return {permute(a.value, b.value, pick), permute(a.restarts, b.restarts, pick)};
}

template <class V>
ACCY_FN Run<V> last_lane(Run<V> run) {
  return permute(run, run, [](int) { return LanesOf<V>::kCount - 1; });
}

// Makes every lane count as used. Where the low half of an AVX register is not, LLVM takes it from
// whatever register is at hand, often the carry, and the vectors then wait on each other.
template <class V>
ACCY_FN V fully_defined(V vector) {
#ifdef __AVX__
  if constexpr (kVectorBytes == 32 && sizeof(V) == 32) {
    asm("" : "+x"(vector));
  } else if constexpr (kVectorBytes == 32 && sizeof(V) == 64) {
    vector.lo = fully_defined(vector.lo);
    vector.hi = fully_defined(vector.hi);
  }
#endif
  return vector;
}

// Sklansky's network: in each block of 2 * Half lanes, the upper half takes in the lower's total.
template <int Half = 1, class V>
ACCY_FN Run<V> scan_lanes(Run<V> run) {
  constexpr int kCount = LanesOf<V>::kCount;
  if constexpr (Half >= kCount) {
    return run;
  } else {
    Run<V> lower = permute(run, run, [](int i) { return (i & -(2 * Half)) + Half - 1; });
    if constexpr (Half * sizeof(Acc) == 16) {
      lower = {fully_defined(lower.value), fully_defined(lower.restarts)};
    }
    const auto upper_halves = [](int i) { return i & Half ? kCount + i : i; };
    return scan_lanes<2 * Half>(permute(run, join(lower, run), upper_halves));
  }
}

class Sweep {
 public:
  // Starts at position `first`, after `before`.
  ACCY_FN Sweep(const Args& args, Row row, Index first, Prefix before)
      : row_(row),
        x_step_(kDirection != 0 ? kDirection : args.x_step),
        heads_step_(kDirection != 0 ? kDirection : args.heads_step),
        out_step_(kDirection != 0 ? kDirection : args.out_step),
        at_(first),
        carry_(before) {}

  // Writes the results up to position `end`, meanwhile fetching the input `ahead` elements on.
  ACCY_FN void write(Index end, Index ahead) {
    Index singles = kSegmented && at_ == 0 ? 1 : 0;
    if constexpr (kStream) singles += until_streamable(at_ + singles);
    if constexpr (kSegmented || kStream) advance<1, true>(lesser(end, at_ + singles));
    if constexpr (kWidth > 1) advance<kWidth, true>(end, ahead);
    if constexpr (kWidth > 4) advance<4, true>(end);
    advance<1, true>(end);
  }

  // The total of `count` elements, a multiple of kTotalStep.
  ACCY_FN Run<Acc> total(Index count) {
    const Index end = at_ + count;
    if constexpr (kCommutative && !kSegmented) {
      Vec<Acc, kTotalStep> sums = read<kTotalStep>().value;
#pragma nounroll
      for (at_ += kTotalStep; at_ < end; at_ += kTotalStep) {
        sums = combine(sums, read<kTotalStep>().value);
      }
      return {scan_lanes(Run<Vec<Acc, kTotalStep>>{sums, 0}).value[kTotalStep - 1], 0};
    }
    if constexpr (kSegmented) advance<1, false>(at_ + 1);
    advance<kWidth, false>(end);
    if constexpr (kSegmented) advance<1, false>(end);
    return carry_.run;
  }

 private:
  static constexpr int kTotalStep = 4 * kLanes<Acc>;

  template <int N, class T>
  ACCY_FN T* lowest(T* row, Index step) const {
    return row + at_ * step - (kDirection < 0 ? N - 1 : 0);
  }
  template <class V>
  ACCY_FN static V in_order(V vector) {
    return kDirection < 0 ? reversed(vector) : vector;
  }

  ACCY_FN Index until_streamable(Index position) const {
    constexpr int kBytes = greater<int>(kCacheLine, kWidth * sizeof(Out));
    constexpr Index kElements = kBytes / sizeof(Out);
    if constexpr (kDirection > 0) return until_aligned<kBytes>(row_.out + position);
    return (kElements - until_aligned<kBytes>(row_.out - position + 1)) % kElements;
  }

  // Only single elements are read at position 0 of a segmented row.
  template <int N>
  ACCY_FN Run<Vec<Acc, N>> read() const {
    Run<Vec<Acc, N>> run{in_order(load_as<Acc, N>(lowest<N>(row_.x, x_step_))), 0};
    if constexpr (kSegmented) {
      using Flag = Mask<Acc>;
      if (N == 1 && at_ == 0) return {run.value, -1};
      run.restarts = convert<Flag>(in_order(load<N>(lowest<N>(row_.heads, heads_step_))) != u8(0));
    }
    return run;
  }

  template <int N>
  ACCY_FN void put(Vec<Acc, N> results) const {
    Out* const to = lowest<N>(row_.out, out_step_);
    if constexpr (kStream && N == kWidth) {
      stream(reinterpret_cast<Raw<Out>*>(to), cast<Out>(in_order(results)));
    } else {
      store_as(to, in_order(results));
    }
  }

  // One vector. Every lane of `carry` is the run before it, unless it is the First.
  template <int N, bool Write, bool First>
  ACCY_FN void step(Run<Vec<Acc, N>>& carry) {
    using V = Vec<Acc, N>;
    const Run<V> elements = read<N>();
    const Run<V> local = scan_lanes(elements);
    const V inclusive = First ? local.value : join(carry, local).value;
    if constexpr (Write && kExclusive) {
      Mask<V> restarts = elements.restarts;
      if constexpr (First) restarts[0] = -1;
      const V before = permute(carry.value, inclusive, [](int i) { return N - 1 + i; });
      put<N>(exclusive(before, restarts != Mask<V>(0)));
    } else if constexpr (Write) {
      put<N>(inclusive);
    }
    carry = First ? last_lane(local) : join(carry, last_lane(local));
    at_ += N;
  }

  // Takes N at a time while they fit.
  template <int N, bool Write>
  ACCY_FN void advance(Index end, Index ahead = 0) {
    if (at_ + N > end) return;
    Run<Vec<Acc, N>> carry{carry_.run.value, carry_.run.restarts};
    if (carry_.empty) step<N, Write, true>(carry);
#pragma clang loop vectorize(disable) unroll(disable)
    while (at_ + N <= end) {
      if constexpr (Write && N == kWidth && N > 1) {
        const char* const next = reinterpret_cast<const char*>(row_.x + at_ * x_step_ + ahead);
        for (int byte = 0; byte < N * sizeof(In); byte += kCacheLine) {
          __builtin_prefetch(next + byte, 0, 2);
        }
      }
      step<N, Write, false>(carry);
    }
    carry_ = {{carry.value[0], carry.restarts[0]}, false};
  }

  const Row row_;
  const Index x_step_, heads_step_, out_step_;
  Index at_;
  Prefix carry_;
};
