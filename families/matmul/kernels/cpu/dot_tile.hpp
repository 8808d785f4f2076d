// A tile of dot products. Each element of c has a vector of partial sums, whose lanes are added at
// the end.
#pragma once

#include "families/common/kernels/cpu_vector.hpp"
#include "families/matmul/kernels/cpu/output.hpp"

using given::InA, given::InB, given::kWidth;

using Quad = Vec<Sum, 4>;

// Adds halves until Lanes lanes are left.
template <int Lanes, int N>
ACCY_FN Vec<Sum, Lanes> folded(Vec<Sum, N> vector) {
  if constexpr (N == Lanes) {
    return vector;
  } else {
    return folded<Lanes, N / 2>(vector.lo + vector.hi);
  }
}

// The sum of each vector's lanes. All shuffles but the last fold stay within 16 bytes, if four
// lanes do.
template <int N>
ACCY_FN Quad totals_of(Vec<Sum, N> a, Vec<Sum, N> b, Vec<Sum, N> c, Vec<Sum, N> d) {
  using V = Vec<Sum, N>;
  const auto interleaved = [](V x, V y) {
    if constexpr (sizeof(Sum) == 8 || N == 2) {
      return permute(x, y, [](int i) { return i / 2 * 2 + i % 2 * N; }) +
             permute(x, y, [](int i) { return i / 2 * 2 + i % 2 * N + 1; });
    } else {
      return permute(x, y, [](int i) { return i / 4 * 4 + i % 4 / 2 + i % 2 * N; }) +
             permute(x, y, [](int i) { return i / 4 * 4 + i % 4 / 2 + i % 2 * N + 2; });
    }
  };
  const V ab = interleaved(a, b);
  const V cd = interleaved(c, d);
  if constexpr (N == 2) {
    return __builtin_shufflevector(ab, cd, 0, 1, 2, 3);
  } else {
    return folded<4, N>(
        permute(ab, cd, [](int i) { return i / 4 * 4 + i % 2 + i % 4 / 2 * N; }) +
        permute(ab, cd, [](int i) { return i / 4 * 4 + i % 2 + i % 4 / 2 * N + 2; }));
  }
}

// Fills a vector from a strided line.
template <class In>
class Gather {
 public:
  ACCY_FN Gather(const Factor<Order::strided, In>& line, Index depth)
      : next_(line.at(0, depth)), stride_(line.depth_stride()) {}

  ACCY_FN void take(int lane) {
    // Or the compiler would keep an offset for each lane, in more registers than there are.
    asm volatile("" : "+r"(next_));
    lanes_[lane] = bit_cast<Raw<In>>(*next_);
    next_ += stride_;
  }
  ACCY_FN Sums sums() const { return casts::between<Sum, In>(lanes_); }

 private:
  const In* next_;
  Index stride_;
  Vec<Raw<In>, kWidth> lanes_{};
};

// The real or the imaginary parts of contiguous complex numbers.
template <class In>
struct PartLine {
  const In* pairs;
  int part;
};

// The kWidth elements from `depth` on of a line: a pointer to contiguous ones, a PartLine or a
// Factor.
template <class In>
ACCY_FN Sums load_steps(const PartLine<In>& line, Index depth) {
  return load_part(line.pairs + 2 * depth, line.part);
}
template <class T>
ACCY_FN Sums load_steps(const T* line, Index depth) {
  return load_as<Sum, kWidth>(line + depth);
}
template <Order Contiguous, class In>
ACCY_FN Sums load_steps(const Factor<Contiguous, In>& line, Index depth) {
  if constexpr (Contiguous == Order::along_depth) {
    return load_steps(line.data, depth);
  } else {
    Gather steps(line, depth);
#pragma unroll
    for (int lane = 0; lane < kWidth; ++lane) steps.take(lane);
    return steps.sums();
  }
}

template <int Rows, int Columns>
struct DotTile {
  Sums sums[Rows][Columns] = {};

  // Adds the kWidth steps from `depth`.
  template <class A, class B>
  ACCY_FN void add(const A (&a)[Rows], const B (&b)[Columns], Index depth) {
    add_loaded(a, b, [=](const auto& line) __attribute__((always_inline)) {
      return load_steps(line, depth);
    });
  }

  // Two strided lines go side by side. They are often columns of one matrix, whose rows would leave
  // the cache between one vector and the other.
  ACCY_FN void add(const Factor<Order::strided, InA> (&a)[1],
                   const Factor<Order::strided, InB> (&b)[1], Index depth) {
    Gather left(a[0], depth);
    Gather right(b[0], depth);
#pragma unroll
    for (int lane = 0; lane < kWidth; ++lane) {
      left.take(lane);
      right.take(lane);
    }
    sums[0][0] = multiply_add(left.sums(), right.sums(), sums[0][0]);
  }

  // Adds the `count` steps before `end`, fewer than kWidth. The kWidth before `end` must be
  // readable. Both factors lose the others, so that an infinity among them does not become NaN.
  template <class A, class B>
  ACCY_FN void add_last(const A (&a)[Rows], const B (&b)[Columns], Index end, int count) {
    Vec<Signed<sizeof(Sum)>, kWidth> lanes;
#pragma unroll
    for (int i = 0; i < kWidth; ++i) lanes[i] = kWidth - i;
    const auto wanted = lanes <= Signed<sizeof(Sum)>(count);
    add_loaded(a, b, [=](const auto& line) __attribute__((always_inline)) {
      return select(wanted, load_steps(line, end - kWidth), splat<Sums>(0));
    });
  }

  // Of four columns from `first`.
  ACCY_FN Quad totals(int row, int first = 0) const {
    const Sums* four = sums[row] + first;
    return totals_of<kWidth>(four[0], four[1], four[2], four[3]);
  }

 private:
  template <class A, class B, class Load>
  ACCY_FN void add_loaded(const A (&a)[Rows], const B (&b)[Columns], Load load_line) {
    Sums left[Rows];
#pragma unroll
    for (int i = 0; i < Rows; ++i) left[i] = load_line(a[i]);
#pragma unroll
    for (int j = 0; j < Columns; ++j) {
      const Sums right = load_line(b[j]);
#pragma unroll
      for (int i = 0; i < Rows; ++i) sums[i][j] = multiply_add(left[i], right, sums[i][j]);
    }
  }
};
