// Element-wise loops over rows on the CPU. Every element of the inputs is read before the
// element of out in its place is written, so out may be any of them.
#pragma once

#include "families/common/kernels/cpu_vector.hpp"
#include "families/common/kernels/cursor.hpp"
#include "families/common/kernels/inputs.hpp"

// The lanes to take at once: a register of the narrowest type, unless that would be over four
// registers of the widest.
template <class Acc, class Out, class... In>
constexpr int vector_width(List<In...> /*inputs*/) {
  int narrowest = sizeof(PartOf<Out>);
  int widest = greater(sizeof(Acc), sizeof(Out));
  ((narrowest = lesser<int>(narrowest, sizeof(PartOf<typename In::Type>))), ...);
  ((widest = greater<int>(widest, sizeof(typename In::Type))), ...);
  return lesser(kVectorBytes / narrowest, 4 * kVectorBytes / widest);
}

// Loads vectors from one row of an Input.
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
  ACCY_FN VecOf<Raw<Value>, N> at(Index i) const {
    if constexpr (How == Reading::broadcast) {
      return splat<VecOf<Raw<Value>, N>>(held_);
    } else if constexpr (Source::kPosition) {
      const Index step = How == Reading::forward ? 1 : step_;
      return row_[i * step] + lane_numbers<T, N>() * T(step);
    } else if constexpr (How == Reading::forward) {
      return load_as<Value, N>(row_ + i);
    } else if constexpr (How == Reading::backward) {
      return reversed(load_as<Value, N>(row_ - i - (N - 1)));
    } else if constexpr (kIsComplex<T>) {
      T elements[N];
#pragma unroll
      for (int lane = 0; lane < N; ++lane) elements[lane] = row_[(i + lane) * step_];
      return load_as<Value, N>(elements);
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

// Writes a row of Out. Function::of<N> takes N lanes from each Reader, and gives the results. Whole
// vectors have `Width` lanes, and go `Unroll` at a time; with `Stream`, past the caches.
template <class Out, class Function, int Width, int Unroll, bool Stream>
struct RowMapper {
  template <int N, class... Readers>
  ACCY_FN static VecOf<Raw<Out>, N> results_at([[maybe_unused]] Index i,
                                               const Readers&... readers) {
    return Function::template of<N>(readers.template at<N>(i)...);
  }

  // One element at a time, for an out of any stride.
  template <class... Readers>
  ACCY_FN static void map_elements(Raw<Out>* out, Index step, Index count,
                                   const Readers&... readers) {
#pragma clang loop vectorize(disable) unroll(disable)
    for (Index i = 0; i < count; ++i) out[i * step] = results_at<1>(i, readers...)[0];
  }

  // For a count of at least N. The last vector may overlap the one before, so it is computed first.
  template <int N, int Vectors, class... Readers>
  ACCY_FN static void map_vectors(Raw<Out>* out, Index count, const Readers&... readers) {
    const auto last = results_at<N>(count - N, readers...);
#pragma unroll Vectors
    for (Index i = 0; i < count - N; i += N) store(out + i, results_at<N>(i, readers...));
    store(out + count - N, last);
  }

  // Streams the whole cache lines, and stores the elements before and after them.
  template <class... Readers>
  ACCY_FN static void map_streaming(Raw<Out>* out, Index count, const Readers&... readers) {
    constexpr int kWholeLines = greater<int>(kCacheLine / sizeof(Out), Width);
    Index i = 0;
    Index end = lesser(count, until_aligned<kCacheLine>(out));
#pragma nounroll
    while (true) {
#pragma clang loop vectorize(disable) unroll(disable)
      for (; i < end; ++i) out[i] = results_at<1>(i, readers...)[0];
      if (i == count) return;
      end = i + (count - i) / kWholeLines * kWholeLines;
      if (end != count) __builtin_prefetch(out + count - 1, 1);
#pragma unroll Unroll
      for (; i < end; i += Width) stream(out + i, results_at<Width>(i, readers...));
      end = count;
    }
  }

  // Out is contiguous.
  template <class... Readers>
  ACCY_FN static void map_row(Raw<Out>* out, Index count, const Readers&... readers) {
    if constexpr (Stream) {
      map_streaming(out, count, readers...);
    } else if (count >= Width) {
      map_vectors<Width, Unroll>(out, count, readers...);
    } else if (Width > 4 && count >= 4) {
      if constexpr (Width > 4) map_vectors<4, 1>(out, count, readers...);
    } else {
      map_elements(out, 1, count, readers...);
    }
  }
};

struct Unchanged {
  template <int N, class V>
  ACCY_FN static V of(V lanes) {
    return lanes;
  }
};

// Copies and casts a row that is contiguous on both sides.
template <bool Stream, class In, class Out>
ACCY_FN void copy_row(const In* x, Out* out, Index count) {
  using Source = Input<0, In, Out, Reading::forward>;
  using Mapper = RowMapper<Out, Unchanged, vector_width<Out, Out>(List<Source>{}), 2, Stream>;
  Mapper::map_row(reinterpret_cast<Raw<Out>*>(out), count, Reader<Source>(x, 1));
}

// Gives each of `tasks` tasks `per_task` of the `elements`, in order, so that one long row and many
// short ones divide alike. `plane` walks the two innermost axes, and `planes` the rest. All these
// are members of A. For each row, or piece of one, it calls visit(args, start, row, count), where
// start(t) is the offset in tensor t, and `row` counts within the plane.
// It is static so that the compiler may pass a lone task its arguments in registers.
template <bool Stream, class A, class Visit>
ACCY_FN static void for_each_row(const Host& host, const A& shared, Visit visit) {
  host.parallel_for(shared.tasks, [&shared, visit](Index task) {
    const A args = shared;  // stores cannot alias a local
    const Index rows = args.plane.sizes[0];
    const Index columns = args.plane.sizes[1];
    const auto& strides = args.plane.strides;
    const Index first = task * args.per_task;
    Index left = lesser(args.per_task, args.elements - first);
    Index column = first % columns;
    Index row = first / columns % rows;
    for (Cursor plane(shared.planes, first / columns / rows); left > 0; plane.next(), row = 0) {
      for (; row < rows && left > 0; ++row, column = 0) {
        const auto start = [&](int t) {
          return plane[t] + row * strides[t][0] + column * strides[t][1];
        };
        const Index count = lesser(left, columns - column);
        [[clang::always_inline]] visit(args, start, row, count);
        left -= count;
      }
    }
    if constexpr (Stream) finish_streaming();
  });
}
