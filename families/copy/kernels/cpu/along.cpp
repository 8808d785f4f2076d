// Reductions with the lanes along a row. A block has several rows only if they are short: the core
// then starts on one while it waits for the lanes of another to be joined.
//
// Terms go in "pages", in which no lane takes more than kChain of them, and a Carry adds up the
// pages. So a term is rounded at most kChain + 12 times, at any length.
//
// Later passes find the row in the cache, and would leave memory idle. So the costliest pass
// prefetches the next block.
//
// Needs rows, and parts of them, of at least kWidth elements; or else a kWidth of 1.
#include "families/copy/kernels/cpu/blocks.hpp"

using given::kPaged;         // whether a row may have several pages
using given::kPrefetchPass;  // by its number
using given::kUnrolls;       // for each pass, the vectors that one turn of its loop takes
using given::Prefetched;     // a List of Input

template <int First, class T, int N>
ACCY_FN Vec<T, N / 2> half_from(Vec<T, N> lanes) {
  return [&]<int... I>(Sequence<int, I...>) -> Vec<T, N / 2> {
    return __builtin_shufflevector(lanes, lanes, (First + I)...);
  }(__make_integer_seq<Sequence, int, N / 2>{});
}

// N lanes of a Total over a page. Whether min or max met a NaN is noted apart, which leaves them
// the processor's own instruction.
template <class T, int N>
struct Page {
  using Value = typename T::Value;
  using V = Vec<Value, N>;
  using Flag = Signed<sizeof(Value)>;
  static constexpr bool kNotesNan = kIsFloating<Value> && !T::kAdds;

  V lanes = T::template identity<V>();
  Vec<Flag, N> nans{};

  template <class W>
  ACCY_FN static W join(W a, W b) {
    if constexpr (kNotesNan) {
      return select(T::kLeast ? a < b : a > b, a, b);
    } else {
      return T::join(a, b);
    }
  }
  ACCY_FN void add(V terms) {
    lanes = join(terms, lanes);
    if constexpr (kNotesNan) nans |= convert<Flag>(terms != terms);
  }
  template <int M>
  ACCY_FN Page<T, M> narrowed() const {
    if constexpr (M == N) {
      return *this;
    } else {
      return Page<T, N / 2>{join(half_from<0>(lanes), half_from<N / 2>(lanes)),
                            half_from<0>(nans) | half_from<N / 2>(nans)}
          .template narrowed<M>();
    }
  }
  template <int Distance = N / 2>
  ACCY_FN static Value join_lanes(V all) {
    if constexpr (Distance == 0) {
      return all[0];
    } else {
      return join_lanes<Distance / 2>(
          join(all, permute(all, all, [](int i) { return i ^ Distance; })));
    }
  }
  ACCY_FN Value total() const {
    if constexpr (kNotesNan) {
      if (any_lane(nans < 0)) return __builtin_nanf("");
    }
    return join_lanes(lanes);
  }
};

struct Block : Place, Slots<f32> {
  using Row = Line<kAlong, Known>;

  template <int N>
  struct PagesOf {
    template <class T>
    using Type = Page<T, N>;
  };

  ACCY_FN Row row_at(Index row, const Known* known) const {
    return {*this, row, 0, known[row], row * args.kept_pitch};
  }

  template <int PassNumber, int N>
  ACCY_FN void prefetch([[maybe_unused]] Index row, [[maybe_unused]] Index i) const {
    if constexpr (PassNumber == kPrefetchPass) {
      const auto lines = [&]<class T>(const T* start) {
#pragma unroll
        for (int at = 0; at < N; at += kCacheLine / sizeof(T)) __builtin_prefetch(start + i + at);
      };
      for_each(Prefetched{}, [&]<class In>(In) { lines(input<In>(row + args.block_rows, 0)); });
      constexpr bool kLast = PassNumber == LastPass::kNumber;
      if (kOutContiguous && !kUniform && !kStream) lines(out(row + kLast * args.block_rows, 0));
    }
  }

  // Ends with single vectors. The last may overlap the one before, and leaves those lanes out.
  template <class P>
  ACCY_FN auto reduce_page(const Row& line, Index row, Index i, Index end) const {
    constexpr int kWide = kWidth * kUnrolls[P::kNumber];
    constexpr typename P::Totals kMade;
    Record<PagesOf<kWide>::template Type, typename P::Totals> wide;
#pragma clang loop vectorize(disable) unroll(disable)
    for (; i + kWide <= end; i += kWide) {
      prefetch<P::kNumber, kWide>(row, i);
      for_each(kMade,
               [&]<class T>(T) { get<T>(wide).add(line.value<typename T::Term, kWide>(i)); });
      line.keep<kWide>(typename P::Kepts{}, i);
    }
    Record<PagesOf<kWidth>::template Type, typename P::Totals> pages;
    for_each(kMade, [&]<class T>(T) { get<T>(pages) = get<T>(wide).template narrowed<kWidth>(); });
#pragma clang loop vectorize(disable) unroll(disable)
    for (; kWide > 1 && i < end; i += kWidth) {
      const Index at = lesser(i, end - kWidth);
      prefetch<P::kNumber, kWidth>(row, at);
      for_each(kMade, [&]<class T>(T) {
        using Own = Page<T, kWidth>;
        const auto fresh = lane_numbers<typename Own::Flag, kWidth>() >= typename Own::Flag(i - at);
        get<T>(pages).add(select(fresh, line.value<typename T::Term, kWidth>(at), Own().lanes));
      });
      line.keep<kWidth>(typename P::Kepts{}, at);
    }
    return pages;
  }

  template <class P>
  ACCY_FN void reduce(P /*pass*/, Index first, Index end, const Known* known, Known* made) const {
    constexpr Index kPage = kChain * kWidth * kUnrolls[P::kNumber];
    constexpr typename P::Totals kMade;
#pragma nounroll
    for (Index row = 0; row < rows; ++row) {
      const Row line = row_at(row, known);
      if constexpr (!kPaged) {
        const auto page = reduce_page<P>(line, row, first, end);
        for_each(kMade, [&]<class T>(T) { get<T>(made[row]) = get<T>(page).total(); });
        continue;
      }
      Record<RunningOf, typename P::Totals> totals;
#pragma nounroll
      for (Index i = first;; i += kPage) {
        const auto pages = reduce_page<P>(line, row, i, lesser(i + kPage, end));
        for_each(kMade, [&]<class T>(T) { get<T>(totals).add(get<T>(pages).total()); });
        if (i + kPage >= end) break;
        for_each(kMade, [&]<class T>(T) { get<T>(totals).settle(); });
      }
      for_each(kMade, [&]<class T>(T) { get<T>(made[row]) = get<T>(totals).value(); });
    }
  }

  // A reader of the results, for RowMapper.
  struct Results {
    const Block& block;
    const Row line;
    Index row;
    Index first;

    template <int N>
    ACCY_FN auto at(Index i) const {
      block.prefetch<LastPass::kNumber, N>(row, first + i);
      return line.at<N>(first + i);
    }
  };

  ACCY_FN void write(Index first, Index end, const Known* known) const {
    constexpr int kWide = kWidth * kUnrolls[LastPass::kNumber];
    using Mapper = RowMapper<Out, Unchanged, kWide, 1, kStream>;
    const Index count = end - first;
#pragma nounroll
    for (Index row = 0; row < rows; ++row) {
      const Results results{*this, row_at(row, known), row, first};
      Raw<Out>* const to = out(row, first);
      if constexpr (kUniform || kWidth == 1) {
        Mapper::map_elements(to, step(kOut, kAlong), count, results);
      } else if constexpr (kStream) {
        Mapper::map_streaming(to, count, results);
      } else if constexpr (kOutContiguous) {
        count >= kWide ? Mapper::template map_vectors<kWide, 1>(to, count, results)
                       : Mapper::template map_vectors<kWidth, 1>(to, count, results);
      } else {
#pragma nounroll
        for (Index i = 0; i < count; i += kWidth) {
          const Index at = lesser(i, count - kWidth);
          scatter(out(row, first + at), step(kOut, kAlong), results.at<kWidth>(at), i - at);
        }
      }
    }
  }
};

ACCY_KERNEL() { map_blocks<Block>(host, args); }
