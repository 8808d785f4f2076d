// One thread's pass over part of a row.
//
// The bulk goes in blocks of kGroup vectors, transposed within each 16 bytes, where shuffles are
// cheap. A lane then holds a group of neighbouring elements, one in each vector, and is scanned by
// joins of whole vectors; only the groups' totals need a network across lanes. What is left goes a
// vector at a time, through a network of log2(N) steps. Either way the carry takes one join, and
// that is all that one step waits on another for.
//
// kDirection is the step of all three tensors, 1 or -1; or 0 if they are strided, when elements are
// taken one at a time. A vector is read before it is written, so out may be x.
#pragma once

#include "families/common/kernels/cpu_vector.hpp"
#include "families/scan/kernels/run.hpp"

constexpr int kWidth = kDirection == 0 ? 1 : kLanes<Acc>;
// Narrower elements would need more vectors than there are registers.
constexpr int kGroup = kDirection != 0 && sizeof(Acc) >= 4 ? 16 / sizeof(Acc) : 1;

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
// It stops at blocks of End lanes. Each Stride lanes in a row belong to as many separate scans.
template <int End, int Stride = 1, int Half = Stride, class V>
ACCY_FN Run<V> scan_lanes(Run<V> run) {
  constexpr int kCount = LanesOf<V>::kCount;
  if constexpr (Half >= End) {
    return run;
  } else {
    Run<V> lower =
        permute(run, run, [](int i) { return (i & -(2 * Half)) + Half - Stride + i % Stride; });
    if constexpr (Half * sizeof(Acc) == 16 && Stride == 1) {
      lower = {fully_defined(lower.value), fully_defined(lower.restarts)};
    }
    const auto upper_halves = [](int i) { return i & Half ? kCount + i : i; };
    return scan_lanes<End, Stride, 2 * Half>(permute(run, join(lower, run), upper_halves));
  }
}

using Runs = Run<Vec<Acc, kWidth>>;

// Transposes the squares that the vectors' first 16 bytes make, their second, and so on.
ACCY_FN void transpose_groups(Runs (&runs)[kGroup]) {
  constexpr int kHalf = kGroup / 2;
  constexpr auto kLow = [](int i) { return (i & -kGroup) + i % kGroup / 2 + i % 2 * kWidth; };
  constexpr auto kHigh = [](int i) { return decltype(kLow){}(i) + kHalf; };
#pragma unroll
  for (int round = 1; round < kGroup; round *= 2) {
    Runs mixed[kGroup];
#pragma unroll
    for (int i = 0; i < kHalf; ++i) {
      mixed[2 * i] = permute(runs[i], runs[i + kHalf], kLow);
      mixed[2 * i + 1] = permute(runs[i], runs[i + kHalf], kHigh);
    }
#pragma unroll
    for (int i = 0; i < kGroup; ++i) runs[i] = mixed[i];
  }
}

// All of a block's scan that needs no carry. Lane kGroup * g + v is group g of vector v.
struct ScannedBlock {
  Runs elements[kGroup];  // [j] has element j of each group
  Runs in_group[kGroup];  // [j] has each group's run up to its element j
  Runs in_vector;         // the run of the vector's earlier groups, if there are any
  Runs in_block;          // the run up to the end of the vector

  ACCY_FN void scan_groups() {
    transpose_groups(elements);
    in_group[0] = elements[0];
#pragma unroll
    for (int j = 1; j < kGroup; ++j) in_group[j] = join(in_group[j - 1], elements[j]);
  }

  ACCY_FN void scan_totals() {
    const Runs totals = in_group[kGroup - 1];
    Runs vectors;
    if constexpr (kWidth == 2 * kGroup) {
      // One exchange of halves serves both. From two sources it is the quicker instruction.
      const Runs copy{fully_defined(totals.value), totals.restarts};
      in_vector = permute(totals, copy, [](int i) { return kGroup + i; });
      const auto halves = [](int i) { return i < kGroup ? i : kWidth + i; };
      vectors = kCommutative && !kSegmented
                    ? join(totals, in_vector)
                    : join(permute(totals, in_vector, halves), permute(in_vector, totals, halves));
    } else {
      const Runs groups = scan_lanes<kWidth, kGroup>(totals);
      in_vector = permute(groups, groups, [](int i) { return i < kGroup ? i : i - kGroup; });
      vectors = permute(groups, groups, [](int i) { return kWidth - kGroup + i % kGroup; });
    }
    in_block = scan_lanes<kGroup>(vectors);
  }

  // The results, in the order of memory. Moves `carry`, which is alike in all lanes, past the
  // block.
  ACCY_FN void finish(Runs& carry, Runs (&results)[kGroup]) const {
    const Runs after_vector = join(carry, in_block);
    const Runs before_vector = permute(carry, after_vector, [](int i) {
      return i % kGroup == 0 ? i + kGroup - 1 : kWidth + i - 1;
    });
    carry = permute(after_vector, after_vector, [](int i) { return i | (kGroup - 1); });
    const Runs before = permute(before_vector, join(before_vector, in_vector),
                                [](int i) { return i < kGroup ? i : kWidth + i; });
#pragma unroll
    for (int j = 0; j < kGroup; ++j) {
      if constexpr (kExclusive) {
        const Runs earlier = j == 0 ? before : join(before, in_group[greater(j - 1, 0)]);
        results[j] = {exclusive(earlier.value, elements[j].restarts != 0), 0};
      } else {
        results[j] = {join(before, in_group[j]).value, 0};
      }
    }
    transpose_groups(results);
  }
};

// The total of elements whose order does not matter, taken a step at a time beside other work.
struct LaneTotal {
  static constexpr int kStep = 4 * kWidth;

  const In* next = nullptr;
  Index left = 0;
  Vec<Acc, kWidth> sums{};

  ACCY_FN Vec<Acc, kWidth> take() {
    const In* const x = next;
    next += kStep;
    left -= kStep;
#pragma unroll
    for (int i = 0; i < kStep; i += kCacheLine / sizeof(In)) {
      __builtin_prefetch(x + i + 2048 / sizeof(In), 0, 2);
    }
    return combine(
        combine(load_as<Acc, kWidth>(x), load_as<Acc, kWidth>(x + kWidth)),
        combine(load_as<Acc, kWidth>(x + 2 * kWidth), load_as<Acc, kWidth>(x + 3 * kWidth)));
  }

  // `count` positions from the one at `x`; a multiple of kStep.
  ACCY_FN void start(const In* x, Index count) {
    next = kDirection < 0 ? x - (count - 1) : x;
    left = count;
    sums = take();
  }
  ACCY_FN bool step() {
    if (left == 0) return false;
    sums = combine(sums, take());
    return true;
  }
  ACCY_FN Acc finish() {
#pragma nounroll
    while (step()) continue;
    return scan_lanes<kWidth>(Runs{sums, 0}).value[kWidth - 1];
  }
};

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

  // Writes the results up to position `end`. Meanwhile it takes steps of `beside`, or if that has
  // none left fetches the input `ahead` elements on.
  ACCY_FN void write(Index end, Index ahead) {
    Index singles = kSegmented && at_ == 0 ? 1 : 0;
    Index vectors_end = end;
    if constexpr (kStream) {
      singles += until_streamable(at_ + singles);
      // Only whole lines are streamed. The last, partial one has to be read first.
      vectors_end -= (end - at_ - singles) & (kStreamedRun - 1);
      if (vectors_end != end) __builtin_prefetch(row_.out + (end - 1) * out_step_, 1);
    }
    if constexpr (kSegmented || kStream) advance<1, true>(lesser(end, at_ + singles));
    if constexpr (kWidth > 1) advance<kWidth, true>(vectors_end, ahead);
    if constexpr (kWidth > 4) advance<4, true>(end);
    advance<1, true>(end);
  }

  // The total of `count` elements, a multiple of kWidth.
  ACCY_FN Run<Acc> total(Index count) {
    const Index end = at_ + count;
    if constexpr (kSegmented) advance<1, false>(at_ + 1);
    advance<kWidth, false>(end);
    if constexpr (kSegmented) advance<1, false>(end);
    return carry_.run;
  }

  LaneTotal beside;

 private:
  static constexpr int kBlock = kGroup * kWidth;
  static constexpr Index kStreamedRun = greater<Index>(kCacheLine / sizeof(Out), kWidth);

  template <int N, class T>
  ACCY_FN T* lowest(T* row, Index step, Index skip) const {
    return row + (at_ + skip) * step - (kDirection < 0 ? N - 1 : 0);
  }
  template <class V>
  ACCY_FN static V in_order(V vector) {
    return kDirection < 0 ? reversed(vector) : vector;
  }

  ACCY_FN Index until_streamable(Index position) const {
    constexpr int kBytes = kStreamedRun * sizeof(Out);
    if constexpr (kDirection > 0) return until_aligned<kBytes>(row_.out + position);
    return (kStreamedRun - until_aligned<kBytes>(row_.out - position + 1)) % kStreamedRun;
  }

  // Only single elements are read at position 0 of a segmented row.
  template <int N>
  ACCY_FN Run<Vec<Acc, N>> read(Index skip = 0) const {
    Run<Vec<Acc, N>> run{in_order(load_as<Acc, N>(lowest<N>(row_.x, x_step_, skip))), 0};
    if constexpr (kSegmented) {
      using Flag = Mask<Acc>;
      if (N == 1 && at_ == 0) return {run.value, -1};
      run.restarts =
          convert<Flag>(in_order(load<N>(lowest<N>(row_.heads, heads_step_, skip))) != u8(0));
    }
    return run;
  }

  template <int N>
  ACCY_FN void put(Vec<Acc, N> results, Index skip = 0) const {
    Out* const to = lowest<N>(row_.out, out_step_, skip);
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
    const Run<V> local = scan_lanes<N>(elements);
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

  template <int N>
  ACCY_FN void fetch(Index ahead) const {
    const char* const next = reinterpret_cast<const char*>(row_.x + at_ * x_step_ + ahead);
#pragma unroll
    for (int byte = 0; byte < N * sizeof(In); byte += kCacheLine) {
      __builtin_prefetch(next + byte);
    }
  }

  ACCY_FN ScannedBlock read_block(Index skip) const {
    ScannedBlock block;
#pragma unroll
    for (int v = 0; v < kGroup; ++v) block.elements[v] = read<kWidth>(skip + v * kWidth);
    block.scan_groups();
    return block;
  }

  // A block's joins make a chain longer than a processor looks ahead, so three blocks are under way
  // at once, each at another stage. `at_` is that of the oldest.
  template <bool Write>
  ACCY_FN void take_blocks(Runs& carry, Index end, Index ahead) {
    if (at_ + 4 * kBlock > end) return;
    ScannedBlock oldest = read_block(0);
    ScannedBlock middle = read_block(kBlock);
    oldest.scan_totals();
#pragma clang loop vectorize(disable) unroll(disable)
    do {
      if (Write && !beside.step()) fetch<kBlock>(ahead);
      Runs results[kGroup];
      oldest.finish(carry, results);
#pragma unroll
      for (int v = 0; v < kGroup; ++v) {
        if constexpr (Write) put<kWidth>(results[v].value, v * kWidth);
      }
      middle.scan_totals();
      oldest = middle;
      // Near the end the last block is read again, and not used.
      middle = read_block(lesser<Index>(2 * kBlock, end - kBlock - at_));
      at_ += kBlock;
    } while (at_ + kBlock <= end);
  }

  // Takes N at a time while they fit.
  template <int N, bool Write>
  ACCY_FN void advance(Index end, Index ahead = 0) {
    if (at_ + N > end) return;
    Run<Vec<Acc, N>> carry{carry_.run.value, carry_.run.restarts};
    if (carry_.empty) step<N, Write, true>(carry);
    // A sum that is totalled in order is one that overflowed, and not worth the code.
    if constexpr (N == kWidth && kGroup > 1 && (Write || kSegmented || !kCommutative)) {
      take_blocks<Write>(carry, end, ahead);
    }
#pragma clang loop vectorize(disable) unroll(disable)
    while (at_ + N <= end) {
      if constexpr (Write && N == kWidth && N > 1) fetch<N>(ahead);
      step<N, Write, false>(carry);
    }
    carry_ = {{carry.value[0], carry.restarts[0]}, false};
  }

  const Row row_;
  const Index x_step_, heads_step_, out_step_;
  Index at_;
  Prefix carry_;
};
