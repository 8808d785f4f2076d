// MatmulTopK without stored scores. Here c is their transpose: a's rows are the points, among which
// the best are sought for each of b's, the queries. So a query keeps its lane from sum to result.
//
// A worker packs a block of queries into panels. Each strip of points then stays in L2 while it
// meets every panel, and its scores are offered to the panel's rankings, but for the points that a
// filter rules out. If queries are few, `args.ranges` tasks share
// the points, each with rankings of its own, which are merged in order.
//
// Invariant: a score is the very one that `packed` gives, and points are offered in order.
// Args has the count of `results`, strip_rows, and where each part of the workspace starts. `c`
// takes the values, and `indices` has its strides.
// Limits: a range, and its first strip, have at least `results` points. Sums are not chained.
#pragma once

#include "families/matmul/kernels/cpu/lookahead.hpp"
#include "families/matmul/kernels/cpu/pack_weights.hpp"
#include "families/matmul/kernels/cpu/tile.hpp"
#include "families/matmul/kernels/cpu/topk_ranking.hpp"

using given::kMostStripRows;
using given::kPacksA;  // whether points are copied before they are multiplied
using given::Out, given::kTileRows, given::kTileVectors, given::kWidth;

// A worker's block of queries.
struct Queries {
  const Args& args;
  const Product& product;
  const Block& block;
  Sum* workspace;

  ACCY_FN Panels<kTileColumns> panels() const {
    return {workspace, (round_up(args.k, kWidth) + 1) * kTileColumns};
  }
  ACCY_FN Sum* workspace_of(Index range) const {
    return workspace + args.first_range + range * args.range_words;
  }
  ACCY_FN Ranking ranking(Index range, Index column) const {
    return {reinterpret_cast<Entry*>(workspace_of(range)) + column / kWidth * args.results,
            args.results};
  }
  ACCY_FN Scorer scorer(Index column) const { return {args, product, block.column + column}; }
};

struct Strip {
  Index range;
  bool opens_range;
  Index first;
  Index rows;
  const Sum* points;
  Index stride;
  mutable Lookahead next;  // what is read after it, which a filter may fetch meanwhile
};

// The points from `first` to `end`, or if there are none, the next block of queries.
ACCY_FN Lookahead source_after(const Queries& queries, Index first, Index end) {
  const auto& [args, product, block, workspace] = queries;
  if (first < end) {
    return Lookahead::over(product.a.from(first, 0), lesser(args.strip_rows, end - first), args.k);
  }
  const Index column = block.column + block.columns;
  if (column == args.n) return Lookahead::none(workspace);
  return Lookahead::over(product.b.from(column, 0), lesser(block.columns, args.n - column), args.k);
}

// Scores the listed rows of the strip for the panel at `column`.
[[gnu::noinline]] static void offer_rows(const Queries& __restrict queries,
                                         const Strip& __restrict strip, Index column,
                                         const u16* listed, Index count) {
  const Index k = queries.args.k;
  const Sum* const panel = queries.panels().at(column, 0);
  for (Index done = 0; done < count; done += kTileRows) {
    const Sum* rows[kTileRows];
#pragma unroll
    for (int i = 0; i < kTileRows; ++i) {
      rows[i] = strip.points + listed[lesser(done + i, count - 1)] * strip.stride;
    }
    Tile<kTileRows> tile;
    tile.clear();
#pragma unroll 4
    for (Index depth = 0; depth < k; ++depth) {
      tile.each([&](int i, int v) {
        const Sums values = load<kWidth>(panel + depth * kTileColumns + v * kWidth);
        tile.sums[i][v] = multiply_add(Sums(rows[i][depth]), values, tile.sums[i][v]);
      });
    }
    alignas(kCacheLine) Sum sums[tile.kSize];
    tile.save(sums);
#pragma nounroll
    for (int lane = 0; lane < kTileColumns; lane += kWidth) {
      const Scorer scorer = queries.scorer(column + lane);
      const Ranking ranking = queries.ranking(strip.range, column + lane);
#pragma nounroll
      for (Index i = done; i < lesser(done + kTileRows, count); ++i) {
        const Index point = strip.first + listed[i];
        const Sums score = scorer(point, load<kWidth>(sums + (i - done) * kTileColumns + lane));
        ranking.offer({score, Entry::Points(point)}, strip.opens_range ? i : ranking.size);
      }
    }
  }
}

template <class Filter>
[[gnu::noinline]] static void search_range(const Queries& queries, Index range) {
  const Args& args = queries.args;
  Sum* const workspace = queries.workspace_of(range);
  u16 listed[kMostStripRows];

  const Index begin = args.m * range / args.ranges;
  const Index end = args.m * (range + 1) / args.ranges;
  for (Index first = begin; first < end; first += args.strip_rows) {
    const FactorA points = queries.product.a.from(first, 0);
    Strip strip{.range = range,
                .opens_range = first == begin,
                .first = first,
                .rows = lesser(args.strip_rows, end - first),
                .points = reinterpret_cast<const Sum*>(address_of(points.data)),
                .stride = points.outer_stride(),
                .next = source_after(queries, first + args.strip_rows, end)};
    if constexpr (kPacksA) {
      const PackedRows rows{workspace + args.packed_points, args.packed_stride};
      pack(points, strip.rows, strip.rows, args.k, rows);
      strip.points = rows.data;
      strip.stride = rows.stride;
    }
    Filter::prepare(queries, strip);
    for (Index column = 0; column < queries.block.columns; column += kTileColumns) {
      const Index count = Filter::list(queries, strip, column, listed);
      if (count > 0) offer_rows(queries, strip, column, listed, count);
    }
  }
}

[[gnu::noinline]] static void write_results(const Queries& queries, Index column) {
  const Args& args = queries.args;
  const Ranking best = queries.ranking(0, column);
  for (Index range = 1; range < args.ranges; ++range) {
    for (Index rank = 0; rank < best.size; ++rank) {
      best.offer(queries.ranking(range, column).entries[rank], best.size);
    }
  }
  for (int lane = 0; lane < lesser<Index>(queries.block.columns - column, kWidth); ++lane) {
    const Index query = queries.block.column + column + lane;
#pragma clang loop vectorize(disable) unroll(disable)
    for (Index rank = 0; rank < best.size; ++rank) {
      const Index at = offset_of(args, queries.product, kTensorC, rank, query);
      const Index point = best.entries[rank].point[lane];
      args.c[at] = cast<Out>(Sum(best.entries[rank].score[lane]));
      if (args.index_bytes == 4) {
        static_cast<i32*>(args.indices)[at] = i32(point);
      } else {
        static_cast<i64*>(args.indices)[at] = point;
      }
    }
  }
}

// A Filter prepares for each block of queries, and for each strip. For a panel it then lists the
// strip's rows that may be among the best, and returns their count.
template <class Filter>
ACCY_FN void search(const Args& args, const Host& host) {
  for_each_block(args, host, [&](const Product& product, const Block& block, Index worker) {
    const Queries queries{args, product, block,
                          static_cast<Sum*>(args.workspace) + worker * args.worker_words};
    pack(product.b.from(block.column, 0), block.columns, round_up(block.columns, kTileColumns),
         args.k, queries.panels());
    Filter::prepare(queries);
    host.parallel_for(args.ranges, [&](Index range) { search_range<Filter>(queries, range); });
    for (Index column = 0; column < block.columns; column += kWidth) write_results(queries, column);
  });
}
