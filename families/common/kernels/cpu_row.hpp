// One row of Copy or Map on the CPU. Every element of the inputs is read before the element of out
// in its place is written, so out may be any of them.
#pragma once

#include "families/common/kernels/cpu_vector.hpp"

// A register of the narrowest type, unless that would be over four of the widest.
template <class... In>
constexpr int vector_width(List<In...> /*inputs*/) {
  int narrowest = sizeof(Out);
  int widest = greater(sizeof(Acc), sizeof(Out));
  ((narrowest = lesser<int>(narrowest, sizeof(typename In::Type))), ...);
  ((widest = greater<int>(widest, sizeof(typename In::Type))), ...);
  return lesser(kVectorBytes / narrowest, 4 * kVectorBytes / widest);
}
constexpr int kWidth = vector_width(Inputs{});

template <class Source, Reading How = Source::kReading>
class Reader {
  using T = typename Source::Type;
  using Value = typename Source::Value;

 public:
  // A broadcast element is held, so that what depends on it alone is computed once for the row.
  ACCY_FN Reader(typename Source::Pointer row, Index step) : row_(row), step_(step) {
    if constexpr (How == Reading::broadcast) held_ = bit_cast<Raw<Value>>(cast<Value>(row[0]));
  }

  template <int N>
  ACCY_FN Vec<Raw<Value>, N> at(Index i) const {
    if constexpr (How == Reading::broadcast) {
      return Vec<Raw<Value>, N>(held_);
    } else if constexpr (Source::kPosition) {
      const Index step = How == Reading::forward ? 1 : step_;
      return row_[i * step] + lane_numbers<T, N>() * T(step);
    } else if constexpr (How == Reading::forward) {
      return load_as<Value, N>(row_ + i);
    } else if constexpr (How == Reading::backward) {
      return reversed(load_as<Value, N>(row_ - i - (N - 1)));
    } else {
      Vec<Raw<T>, N> lanes;
#pragma unroll
      for (int lane = 0; lane < N; ++lane) lanes[lane] = bit_cast<Raw<T>>(row_[(i + lane) * step_]);
      return casts::between<Value, T>(lanes);
    }
  }

 private:
  typename Source::Pointer row_;
  Index step_;
  Raw<Value> held_{};
};

template <int N, class... Readers>
ACCY_FN Vec<Raw<Out>, N> results_at([[maybe_unused]] Index i, const Readers&... readers) {
  return casts::between<Out, Mapped>(apply<Vec<Raw<Mapped>, N>>(readers.template at<N>(i)...));
}

template <class... Readers>
ACCY_FN void map_elements(Raw<Out>* out, Index step, Index count, const Readers&... readers) {
#pragma clang loop vectorize(disable) unroll(disable)
  for (Index i = 0; i < count; ++i) out[i * step] = results_at<1>(i, readers...)[0];
}

// For a count of at least N. The last vector may overlap the one before, so it is computed first.
template <int N, int Unroll, class... Readers>
ACCY_FN void map_vectors(Raw<Out>* out, Index count, const Readers&... readers) {
  const Vec<Raw<Out>, N> last = results_at<N>(count - N, readers...);
#pragma unroll Unroll
  for (Index i = 0; i < count - N; i += N) store(out + i, results_at<N>(i, readers...));
  store(out + count - N, last);
}

// Streams the whole cache lines, and stores the elements before and after them.
template <class... Readers>
ACCY_FN void map_streaming(Raw<Out>* out, Index count, const Readers&... readers) {
  constexpr int kUnit = greater<int>(kCacheLine / sizeof(Out), kWidth);
  Index i = 0;
  Index end = lesser(count, until_aligned<kCacheLine>(out));
#pragma nounroll
  while (true) {
#pragma clang loop vectorize(disable) unroll(disable)
    for (; i < end; ++i) out[i] = results_at<1>(i, readers...)[0];
    if (i == count) return;
    end = i + (count - i) / kUnit * kUnit;
    if (end != count) __builtin_prefetch(out + count - 1, 1);
#pragma unroll kUnroll
    for (; i < end; i += kWidth) stream(out + i, results_at<kWidth>(i, readers...));
    end = count;
  }
}

// Out is contiguous.
template <class... Readers>
ACCY_FN void map_row(Raw<Out>* out, Index count, const Readers&... readers) {
  if constexpr (kStream) {
    map_streaming(out, count, readers...);
  } else if (count >= kWidth) {
    map_vectors<kWidth, kUnroll>(out, count, readers...);
  } else if (kWidth > 4 && count >= 4) {
    if constexpr (kWidth > 4) map_vectors<4, 1>(out, count, readers...);
  } else {
    map_elements(out, 1, count, readers...);
  }
}
