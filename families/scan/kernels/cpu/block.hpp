// Scans within a vector, and within a block of kGroup vectors.
//
// A block is transposed within each 16 bytes, where shuffles are cheap. A lane then holds a group
// of neighbouring elements, one in each vector, and is scanned by joins of whole vectors; only the
// groups' totals need a network across lanes.
#pragma once

#include "families/scan/kernels/cpu/chain.hpp"

using given::kDirection;  // the step of all three tensors, 1 or -1; or 0 if they are strided

// Strided elements go one by one, except that a floating sum gathers four to shorten its chain.
constexpr int kWidth = kDirection != 0 ? kLanes<Acc> : kFloatSum ? 4 : 1;
// Narrower elements would need more vectors than there are registers.
constexpr int kGroup = kDirection != 0 && sizeof(Acc) >= 4 ? 16 / sizeof(Acc) : 1;
constexpr int kBlock = kGroup * kWidth;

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
  } else if constexpr (kFloatSum && Stride == 1 && Half > 1) {
    // The lower halves take in nothing, which saves a blend.
    const Run<V> nothing{fully_defined(no_term<V>()), 0};
    const auto lower = [](int i) { return i & Half ? (i & -Half) - 1 : kCount + i; };
    return scan_lanes<End, Stride, 2 * Half>(join(permute(run, nothing, lower), run));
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

using Vector = Vec<Acc, kWidth>;

// A block's scan has three stages: scan_groups, scan_totals, and what needs the carry. Lane
// kGroup * g + v of a transposed vector is group g of vector v.
struct Groups {
  Runs elements[kGroup];  // [j] has element j of each group
  Runs in_group[kGroup];  // [j] has each group's run up to its element j

  ACCY_FN void scan_groups() {
    transpose_groups(elements);
    in_group[0] = elements[0];
#pragma unroll
    for (int j = 1; j < kGroup; ++j) in_group[j] = join(in_group[j - 1], elements[j]);
  }
};

// Joins the carry to each group's prefix, so that an element takes one more join.
struct TreeBlock : Groups {
  Runs in_vector;  // the run of the vector's earlier groups, if there are any
  Runs in_block;   // the run up to the end of the vector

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

  // Gives the total before each group and, still transposed, at each element. Moves `carry`, which
  // is alike in all lanes, past the block.
  ACCY_FN void finish(Runs& carry, Vector& before, Vector (&through)[kGroup]) const {
    const Runs after_vector = join(carry, in_block);
    const Runs before_vector = permute(carry, after_vector, [](int i) {
      return i % kGroup == 0 ? i + kGroup - 1 : kWidth + i - 1;
    });
    carry = permute(after_vector, after_vector, [](int i) { return i | (kGroup - 1); });
    const Runs before_group = permute(before_vector, join(before_vector, in_vector),
                                      [](int i) { return i < kGroup ? i : kWidth + i; });
    before = before_group.value;
#pragma unroll
    for (int j = 0; j < kGroup; ++j) through[j] = join(before_group, in_group[j]).value;
  }
};

// a + b, as a * 1 + b. AMD's adders share their pipes with the shuffles, while its multipliers
// idle.
template <class V>
ACCY_FN V add_by_multiplier(V a, V b) {
#ifdef __FMA__
  if constexpr (kFloatSum && sizeof(V) == 32) {
    return __builtin_elementwise_fma(a, fully_defined(V(1)), b);
  }
#endif
  return combine(a, b);
}

// For a floating sum, whose levels stay apart: a group's elements, and each doubling of the groups.
// It scans each vector alone, and leaves the carry to pass them one by one.
struct SumBlock : Groups {
  Runs in_vector[kGroup];  // [v] has vector v's own results, which with kExclusive start at nothing
  Runs totals;             // lane v of each group has the total of vector v

  ACCY_FN void scan_totals() {
    add_lower_halves();
    const Runs last = in_group[kGroup - 1];
    // From two sources it is the quicker instruction.
    totals = permute(last, {fully_defined(last.value), last.restarts}, [](int i) {
      return kWidth - kGroup + i % kGroup + (i < kGroup ? 0 : kWidth);
    });
    totals.value = fully_defined(totals.value);
#pragma unroll
    for (int j = kExclusive; j < kGroup; ++j) in_vector[j] = in_group[j - kExclusive];
    if constexpr (kExclusive) {
      in_vector[0] =
          permute(last, nothing(), [](int i) { return i < kGroup ? kWidth + i : i - kGroup; });
    }
    transpose_groups(in_vector);
  }

  // Gives the vectors' results, and moves `chain`, which is alike in all lanes, past them.
  template <int V = 0>
  ACCY_FN void finish(Chain<Vector>& chain, Vector (&results)[kGroup]) const {
    if constexpr (V < kGroup) {
      const Runs run = join(chain.low(), in_vector[V]);
      results[V] = if_restarts(run, run.value, add_by_multiplier(chain.carry.high, run.value));
      const Runs total = permute(totals, totals, [](int i) { return (i & -kGroup) + V; });
      chain.move_to(join(chain.low(), total));
      finish<V + 1>(chain, results);
    }
  }

 private:
  ACCY_FN static Runs nothing() { return {fully_defined(no_term<Vector>()), 0}; }

  template <int Half = kGroup>
  ACCY_FN void add_lower_halves() {
    if constexpr (Half < kWidth) {
      const Runs lower = permute(in_group[kGroup - 1], nothing(), [](int i) {
        return i & Half ? (i & -Half) - kGroup + i % kGroup : kWidth + i;
      });
#pragma unroll
      for (Runs& run : in_group) run = join(lower, run);
      add_lower_halves<2 * Half>();
    }
  }
};

using ScannedBlock = If<kFloatSum, SumBlock, TreeBlock>;
