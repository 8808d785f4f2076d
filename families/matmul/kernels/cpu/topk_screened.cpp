// The search of topk_search.hpp, in which most points are ruled out by dot products in i16. x86
// does those at twice the rate of f32.
//
// Each vector is rounded to whole numbers of its own unit, which is its norm over kLength. By
// Cauchy and Schwarz the integer product of two then fits i32, and in their units it is within
// error_bound(k) of the f32 sum that a score is made of. The epilogue is monotone, so it takes
// the ends of that range to bounds on the score. No point that could be among the best is lost.
//
// A vector too large for that, or not finite, has NaN for its unit, and NaN rules nothing out.
// Limits: k is from kWidth to 4096.
#include "families/matmul/kernels/cpu/topk_search.hpp"

using given::kSmallest, given::kTileRows, given::kTileVectors, given::kWidth;
using given::kTrend;  // 1 if scores rise with x, -1 if they fall, and 0 if extras decide which

constexpr f32 kLength = 32000;

// A rounded vector is off by at most 0.505 sqrt(k), and each is multiplied by the other's length.
// The f32 sum is off by at most k kLength^2 / 2^24. The rest covers the roundings of the bounds.
ACCY_FN f32 error_bound(Index k) { return 32768 * __builtin_sqrtf(f32(k)) + 64 * f32(k) + 512; }

// Any greater unit would do as well, so one is taken beside which underflow is nothing.
template <class V>
ACCY_FN V unit_of(V squares) {
  const V norm = __builtin_elementwise_sqrt(select(squares < 0x1p-80F, V(0x1p-80F), squares));
  return select(squares <= 0x1p80F, norm * (1 / kLength), V(__builtin_nanf("")));
}

// The nearest integers, in the low half of each lane.
ACCY_FN Vec<u32, kWidth> rounded(Sums values, Sums scale) {
  return bit_cast<Vec<u32, kWidth>>(multiply_add(values, scale, Sums(0x1.8p23F)));
}

// Rounded vectors are `args.rounded_stride` words: the unit, and then pairs of i16.

ACCY_FN void round_panel(const Sum* panel, Index k, Sum* to) {
  for (int lane = 0; lane < kTileColumns; lane += kWidth) {
    const auto at = [&](Index depth) { return load<kWidth>(panel + depth * kTileColumns + lane); };
    Sums even = k % 2 == 0 ? 0 : at(k - 1) * at(k - 1);
    Sums odd = 0;
#pragma nounroll
    for (Index depth = 1; depth < k; depth += 2) {
      even += at(depth - 1) * at(depth - 1);
      odd += at(depth) * at(depth);
    }
    const Sums unit = unit_of(even + odd);
    const Sums scale = 1 / unit;
    store(to + lane, unit);
#pragma nounroll
    for (Index depth = 0; depth < k; depth += 2) {
      const auto high = depth + 1 < k ? rounded(at(depth + 1), scale) << 16 : 0;
      store(to + (depth / 2 + 1) * kTileColumns + lane,
            bit_cast<Sums>((rounded(at(depth), scale) & 0xffffU) | high));
    }
  }
}

// kWidth rows, side by side. Their last vectors move back, which only overstates the norms. With an
// odd k the last half word is left as it is: a panel has zeros there.
ACCY_FN void round_rows(const Sum* const (&rows)[kWidth], Index k, Sum* to, Index stride) {
  Sums squares[kWidth] = {};
#pragma nounroll
  for (Index next = 0; next < k; next += kWidth) {
#pragma unroll
    for (int i = 0; i < kWidth; ++i) {
      const Sums values = load<kWidth>(rows[i] + lesser(next, k - kWidth));
      squares[i] += values * values;
    }
  }
  transpose(squares);
#pragma unroll
  for (int i = 1; i < kWidth; ++i) squares[0] += squares[i];
  const Sums units = unit_of(squares[0]);
  const Sums scales = 1 / units;
#pragma unroll
  for (int i = 0; i < kWidth; ++i) to[i * stride] = units[i];
#pragma nounroll
  for (Index next = 0; next < k; next += kWidth) {
    const Index depth = lesser(next, k - kWidth);
#pragma unroll
    for (int i = 0; i < kWidth; ++i) {
      store(reinterpret_cast<u16*>(to + i * stride + 1) + depth,
            convert<u16>(rounded(load<kWidth>(rows[i] + depth), scales[i])));
    }
  }
}

// Integer sums may be regrouped, and the compiler would then need more registers than there are.
template <class V>
ACCY_FN void keep_in_register(V& sum) {
#ifdef __x86_64__
  if constexpr (sizeof(V) <= kWidestPairBytes) asm("" : "+v"(sum));
#endif
}

// The integer products of rounded rows, in whole tiles, and a rounded panel.
[[gnu::noinline]] static void multiply_rounded(const Sum* rows, Index count, Index stride,
                                               const Sum* panel, Index words, Sum* dots,
                                               Lookahead& __restrict ahead) {
  constexpr int kLinesAhead = 3;  // for each tile
#pragma nounroll
  for (; count > 0; count -= kTileRows, rows += kTileRows * stride) {
#pragma unroll
    for (int line = 0; line < kLinesAhead; ++line) {
      if (!ahead.done()) ahead.advance();
    }
    const u32* lines[kTileRows];
#pragma unroll
    for (int i = 0; i < kTileRows; ++i) {
      lines[i] = reinterpret_cast<const u32*>(rows) + i * stride;
      asm("" : "+r"(lines[i]));  // or each would be found from the last in every step
    }
    Words sums[kTileRows][kTileVectors] = {};
#pragma unroll 4
    for (Index word = 1; word <= words; ++word) {
      Tile<kTileRows>::each([&](int i, int v) {
        const Sums queries = load<kWidth>(panel + word * kTileColumns + v * kWidth);
        sums[i][v] += pair_products(Words(lines[i][word]), bit_cast<Words>(queries));
        keep_in_register(sums[i][v]);
      });
    }
    Tile<kTileRows>::each([&](int i, int v) {
      store(dots, bit_cast<Sums>(sums[i][v]));
      dots += kWidth;
    });
  }
}

constexpr f32 kBest = kSmallest ? -__builtin_inff() : __builtin_inff();

// These are false, and give b, if either is NaN.
ACCY_FN auto is_worse(Sums a, Sums b) { return kSmallest ? a > b : a < b; }
ACCY_FN Sums worse_of(Sums a, Sums b) { return is_worse(a, b) ? a : b; }
ACCY_FN Sums better_of(Sums a, Sums b) { return is_worse(b, a) ? a : b; }

// Bounds on the scores of a strip's points for a panel's queries.
struct Bounds {
  const Scorer (&scorers)[kTileVectors];
  const Sum* dots;
  const Sum* panel;   // rounded
  const Sum* points;  // likewise
  Index stride;
  Index first;
  Index rows;
  f32 error;

  template <bool Hopeful>
  ACCY_FN Sums bound(Index row, int v) const {
    const auto dot =
        bit_cast<Vec<i32, kWidth>>(load<kWidth>(dots + row * kTileColumns + v * kWidth));
    const Sums unit = load<kWidth>(panel + v * kWidth);
    const auto end = [&](f32 offset) {
      const Sums sum = multiply_add(convert<Sum>(dot), unit, offset * unit) * points[row * stride];
      return scorers[v](first + row, sum);
    };
    constexpr bool kUpper = Hopeful != kSmallest;
    if constexpr (kTrend != 0) return end(kTrend * (kUpper ? error : -error));
    return kUpper ? op::max(end(-error), end(error)) : op::min(end(-error), end(error));
  }

  // Raises each limit to a score that `count` of these points reach: the worst of the best of that
  // many groups. They interleave, in case the points are in order.
  ACCY_FN void raise(Sums (&limits)[kTileVectors], Index count) const {
    Sums worst[kTileVectors];
    for (Sums& each : worst) each = kBest;
#pragma nounroll
    for (Index group = 0; group < count; ++group) {
      Sums best[kTileVectors];
      for (Sums& each : best) each = -kBest;
#pragma nounroll
      for (Index row = group; row < rows; row += count) {
#pragma unroll
        for (int v = 0; v < kTileVectors; ++v) best[v] = better_of(bound<false>(row, v), best[v]);
      }
      for (int v = 0; v < kTileVectors; ++v) worst[v] = worse_of(best[v], worst[v]);
    }
    for (int v = 0; v < kTileVectors; ++v) limits[v] = better_of(limits[v], worst[v]);
  }

  // Lists the rows that may reach the limit of some query, and returns their count.
  ACCY_FN Index survivors(const Sums (&limits)[kTileVectors], u16* listed) const {
    Index count = 0;
#pragma unroll 2
    for (Index row = 0; row < rows; ++row) {
      auto may_reach = !is_worse(bound<true>(row, 0), limits[0]);
#pragma unroll
      for (int v = 1; v < kTileVectors; ++v) may_reach |= !is_worse(bound<true>(row, v), limits[v]);
      listed[count] = row;
      count += any_lane(may_reach);
    }
    return count;
  }
};

struct Screen {
  ACCY_FN static Sum* rounded_panel(const Queries& queries, Index column) {
    return queries.workspace + queries.args.rounded_queries + column * queries.args.rounded_stride;
  }
  ACCY_FN static Sum* rounded_points(const Queries& queries, const Strip& strip) {
    return queries.workspace_of(strip.range) + queries.args.rounded_points;
  }

  [[gnu::noinline]] static void prepare(const Queries& queries) {
    for (Index column = 0; column < queries.block.columns; column += kTileColumns) {
      round_panel(queries.panels().at(column, 0), queries.args.k, rounded_panel(queries, column));
    }
  }

  [[gnu::noinline]] static void prepare(const Queries& queries, const Strip& strip) {
    const Index stride = queries.args.rounded_stride;
    for (Index row = 0; row < strip.rows; row += kWidth) {
      const Sum* rows[kWidth];
      point_at_lines(rows, strip.points + row * strip.stride, strip.stride, strip.rows - row);
      round_rows(rows, queries.args.k, rounded_points(queries, strip) + row * stride, stride);
    }
  }

  [[gnu::noinline]] static Index list(const Queries& queries, const Strip& strip, Index column,
                                      u16* __restrict listed) {
    const Args& args = queries.args;
    const Sum* const panel = rounded_panel(queries, column);
    const Sum* const points = rounded_points(queries, strip);
    Sum* const dots = queries.workspace_of(strip.range) + args.dots;
    multiply_rounded(points, strip.rows, args.rounded_stride, panel, ceil_div(args.k, 2), dots,
                     strip.next);

    static_assert(kTileVectors == 2);
    const Scorer scorers[] = {queries.scorer(column), queries.scorer(column + kWidth)};
    const Bounds bounds{scorers,
                        dots,
                        panel,
                        points,
                        args.rounded_stride,
                        strip.first,
                        strip.rows,
                        error_bound(args.k)};
    Sums limits[kTileVectors];
    for (int v = 0; v < kTileVectors; ++v) {
      const Ranking ranking = queries.ranking(strip.range, column + v * kWidth);
      limits[v] = strip.opens_range ? Sums(-kBest) : ranking.worst();
    }
    // The rankings' limits serve, unless this strip is better than all before it.
#pragma nounroll
    for (bool raises = strip.opens_range;; raises = true) {
      if (raises) bounds.raise(limits, args.results);
      const Index count = bounds.survivors(limits, listed);
      if (raises || count <= strip.rows / 2) return count;
    }
  }
};

ACCY_KERNEL() { search<Screen>(args, host); }
