// Rows of a times quantised rows of b, which are read where they lie and decoded in registers.
//
// A block's rows of a are first prepared, run by run, in the workspace. A tile is those rows by
// kWidth columns, one in each lane of its sums, and goes through all of k. Its columns lie far
// apart, so each is a long stream that the hardware's prefetcher follows even if k is short. Each
// group is summed apart, and groups are added in spans, so no sum has more roundings than a chain.
// Their order depends only on k.
//
// ColumnsInLanes sums a tile with each column in its lane from the start. Its `Method` is the
// arithmetic, with a new object for each tile, and has
//
//   struct Run;                            made from a run of a, as a Vec<f32, kRun>
//   static constexpr int kRunsAtOnce;      of a block, that are spelled out
//   static constexpr bool kFetchesAhead;   whether it is fast enough to wait for memory
//   static int height(rows);               the rows that it multiplies for a block of that many
//   void add(group, part, runs, height, sums);   `part` counts the groups of a run
//   void conclude(totals, height);         makes NaN of any that it cannot vouch for
//
// Taking scales out of a sum can also overflow, or make a NaN, where the decoded weights do not.
// So a sum that is not finite is made again from those.
//
// Limits: b's blocks lie along k, which is at most 2^16. A block has at most kTileRows rows. Sums
// are f32.
#pragma once

#include "families/matmul/kernels/cpu/block_lanes.hpp"
#include "families/matmul/kernels/cpu/blocks.hpp"
#include "families/matmul/kernels/cpu/output.hpp"

using given::InB, given::kOrderA, given::kTileRows, given::kWidth;

using Group = GroupLanes<InB>;

constexpr int kRunsInBlock = InB::kWeights / kRun;
constexpr int kGroupsInRun = kRun / InB::kGroup;
constexpr int kSpanBytes = 1024 / InB::kWeights * InB::kBytes;

ACCY_FN Vec<f32, kRun> load_run(const FactorA& a, Index row, Index depth) {
  if constexpr (kOrderA == Order::along_depth) return load_as<f32, kRun>(a.at(row, depth));
  f32 run[kRun];
#pragma clang loop vectorize(disable) unroll(disable)
  for (int i = 0; i < kRun; ++i) run[i] = cast<f32>(*a.at(row, depth + i));
  return load<kRun>(run);
}

// Runs lie by depth and then by row. Rows past the block's repeat its last.
template <class Run>
[[gnu::noinline]] static void prepare_runs(const Product& __restrict product,
                                           const Block& __restrict block, int height,
                                           Run* __restrict runs) {
#pragma nounroll
  for (Index i = 0; i < height; ++i) {
    const Index row = block.row + lesser(i, block.rows - 1);
#pragma nounroll
    for (Index run = 0; run < product.k / kRun; ++run) {
      runs[run * height + i] = Run(load_run(product.a, row, run * kRun));
    }
  }
}

// The sums of one row with the decoded weights.
[[gnu::noinline]] static Sums plain_sums(const Product& __restrict product, Index row,
                                         const LaneRows& __restrict columns) {
  Vec<f64, kWidth> totals = 0.0;
  for (Index depth = 0; depth < product.k; depth += InB::kWeights) {
    const BlockLanes<InB> block(columns, depth / InB::kWeights * InB::kBytes);
#pragma nounroll
    for (u32 number = 0; number < InB::kWeights / InB::kGroup; ++number) {
      const Group group(block, number);
      const FactorA a = product.a.from(row, depth + number * InB::kGroup);
      Sums sums[4] = {};
#pragma nounroll
      for (int quad = 0; quad < Group::kQuads; ++quad) {
#pragma unroll
        for (int i = 0; i < 4; ++i) {
          const Sums left = splat<Sums>(cast<f32>(*a.at(0, 4 * quad + i)));
          sums[i] = multiply_add(left, group.weight(4 * quad + i), sums[i]);
        }
      }
      totals += convert<f64>((sums[0] + sums[1]) + (sums[2] + sums[3]));
    }
  }
  return convert<f32>(totals);
}

// Asks for as much of a column as a block, from some way past this one.
ACCY_FN void fetch_past(const u8* block) {
  constexpr int kBytesAhead = 448;
#pragma unroll
  for (int line = 0; line < InB::kBytes; line += kCacheLine) {
    __builtin_prefetch(block + kBytesAhead + line);
  }
}

// One step's share of the blocks that are soon to come. The hardware alone keeps up with small
// ones.
template <int Steps>
ACCY_FN void fetch_ahead(const LaneRows& columns, Index at, u32 step) {
  constexpr int kShare = InB::kBytes > kCacheLine / 2 ? ceil_div(kWidth, Steps) : 0;
#pragma unroll
  for (int i = 0; i < kShare; ++i) fetch_past(columns.of[(step * kShare + i) % kWidth] + at);
}

template <class Method>
[[gnu::noinline]] static void multiply_tile(const typename Method::Run* __restrict runs, int rows,
                                            const LaneRows& __restrict lanes, Index row_bytes,
                                            Sums* __restrict totals) {
  constexpr u32 kAtOnce = Method::kRunsAtOnce;
  constexpr u32 kSteps = kRunsInBlock / kAtOnce;
  align_spills();
  const LaneRows columns = lanes;
  const int height = Method::height(rows);
  Method method;
  Index at = 0;
#pragma nounroll
  do {
    const bool first = at == 0;
    const Index end = lesser(at + kSpanBytes, row_bytes);
    Sums sums[kTileRows];
    for (int i = 0; i < height; ++i) sums[i] = 0.0F;
#pragma nounroll
    do {
      // Or the compiler would step each lane's pointer.
      asm("" : "+r"(at));
      const BlockLanes<InB> block(columns, at);
      const ScaleLanes<InB> scales(block);
#pragma nounroll
      for (u32 step = 0; step < kSteps; ++step, runs += kAtOnce * height) {
        // The copy must stay in registers, so only a constant may index it.
        if (Method::kFetchesAhead) fetch_ahead<kSteps>(kSteps == 1 ? columns : lanes, at, step);
#pragma unroll kAtOnce == 1 ? kGroupsInRun : 1
        for (u32 part = 0; part < kGroupsInRun; ++part) {
#pragma unroll
          for (u32 i = 0; i < kAtOnce; ++i) {
            const Group group(block, scales, (step * kAtOnce + i) * kGroupsInRun + part);
            method.add(group, part, runs + i * height, height, sums);
          }
        }
      }
    } while ((at += InB::kBytes) < end);
    for (int i = 0; i < height; ++i) totals[i] = first ? sums[i] : totals[i] + sums[i];
  } while (at < row_bytes);
  method.conclude(totals, height);
}

// What multiply_weights takes: how to prepare a block's rows of a, and how to sum a tile from them.
template <class Method>
struct ColumnsInLanes {
  using Prepared = typename Method::Run;

  ACCY_FN static void prepare(const Product& product, const Block& block, Prepared* runs) {
    prepare_runs(product, block, Method::height(block.rows), runs);
  }
  static constexpr auto& multiply = multiply_tile<Method>;
};

// Up to kWidth tiles in a row, between which a lane's columns are neighbours.
struct Tiles {
  Sums sums[kWidth][kTileRows] = {};

  // Leaves each lane's sums where a tile's were.
  ACCY_FN void transpose_rows(Index rows) {
#pragma nounroll
    for (Index i = 0; i < rows; ++i) {
      Sums square[kWidth];
#pragma unroll
      for (int tile = 0; tile < kWidth; ++tile) square[tile] = sums[tile][i];
      transpose(square);
#pragma unroll
      for (int lane = 0; lane < kWidth; ++lane) sums[lane][i] = square[lane];
    }
  }
};

template <class Tile>
ACCY_FN void multiply_block(const Args& args, const Product& product, const Block& block,
                            typename Tile::Prepared* prepared) {
  Tile::prepare(product, block, prepared);
  // An odd gap keeps the streams in different sets of the cache.
  const Index gap = ceil_div(block.columns, kWidth) | (block.columns >= 128 * kWidth ? 1 : 0);
  Tiles tiles;
#pragma nounroll
  for (Index first = 0; first < gap; first += kWidth) {
    const Index count = lesser<Index>(gap - first, kWidth);
#pragma nounroll
    for (Index j = first; j < first + count; ++j) {
      const LaneRows columns(product.b.at(block.column + j, 0), product.b.outer_stride(),
                             block.columns - j, gap);
      Sums* const sums = tiles.sums[j - first];
      Tile::multiply(prepared, block.rows, columns, product.k / InB::kWeights * InB::kBytes, sums);
#pragma nounroll
      for (Index i = 0; i < block.rows; ++i) {
        const auto doubtful = sums[i] - sums[i] != 0.0F;
        if (!any_lane(doubtful)) continue;
        sums[i] = select(doubtful, plain_sums(product, block.row + i, columns), sums[i]);
      }
    }
    tiles.transpose_rows(block.rows);
#pragma nounroll
    for (Index lane = 0, j = first; j < block.columns; ++lane, j += gap) {
      finish_block(args, product, reinterpret_cast<const Sum*>(tiles.sums[lane]), kWidth, block.row,
                   block.rows, block.column + j, lesser(count, block.columns - j));
    }
  }
}

template <class Tile>
ACCY_FN void multiply_weights(const Args& args, const Host& host) {
  for_each_block(args, host, [&](const Product& product, const Block& block, Index worker) {
    Sum* const workspace = static_cast<Sum*>(args.workspace) + worker * args.worker_words;
    multiply_block<Tile>(args, product, block,
                         reinterpret_cast<typename Tile::Prepared*>(workspace));
  });
}
