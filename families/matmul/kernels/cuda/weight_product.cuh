// Activations a times weights b whose columns lie along k, in a type of their own. A block owns a
// kRows x kColumns tile of c, and reads each weight of its columns once. A warp has all of the rows
// for some columns, and goes along k in runs of 32. Lane 4g + t decodes, straight into registers,
// quad t of each half of a run, for columns g, g + 8, ...
//
// Invariant: one barrier a step suffices. A buffer is refilled during the step after its last use,
//   and every thread has passed a barrier since that use.
// Order:     depends only on k.
// Limits:    0 < k < 2^31; one block for each tile.
#pragma once

#include "families/matmul/kernels/cuda/tile_order.cuh"
#include "families/matmul/kernels/cuda/weight_stages.cuh"

using given::InB, given::kRows, given::kColumns, given::kStageDepth, given::kStepDepth,
    given::kThreads;
using given::kUnrolledRuns;  // of a step, in a round of the loop

constexpr int kHalfRun = kRunDepth / 2;
constexpr int kWarpColumns = kColumns / (kThreads / kWarp);
constexpr int kLaneColumns = kWarpColumns / 8;

// Plain bytes, as a format whose scale is 1.
template <class T>
struct PlainBytes : gguf::Format<kRunDepth, kRunDepth, 255, kSame<T, i8> ? 128 : 0> {
  template <class Block>
  ACCY_FN static u32 codes(const Block& block, u32 quad) {
    return block.word(quad) ^ PlainBytes::kBias * gguf::kEachByte;
  }
  template <class Block>
  ACCY_FN static f32 scale(const Block& /*block*/, u32 /*group*/) {
    return 1;
  }
};

using FormatB = If<kSame<InB, i8> || kSame<InB, u8>, PlainBytes<InB>, InB>;

ACCY_FN u32 lane_group() { return threadIdx.x % kWarp / 4; }
ACCY_FN u32 lane_quad() { return threadIdx.x % 4; }
// The lane's j-th column, within the tile.
ACCY_FN u32 lane_column(int j) { return threadIdx.x / kWarp * kWarpColumns + 8 * j + lane_group(); }

// One run of the factors, in shared memory.
struct StagedRun {
  u32 activations;                // where it starts in the first row
  u32 stages[kLaneColumns] = {};  // where the stage starts, in each of the lane's columns
  u32 depth = 0;                  // from there
  int left = 0;                   // of k, from the run's start
  int rows = 0;                   // that exist

  // The block that holds it in column j, and where in that the lane's quad of one half starts.
  template <Quantized Format>
  ACCY_FN SharedBlock<Format> block(int j) const {
    return {stages[j] + depth / Format::kWeights * Format::kBytes};
  }
  template <Quantized Format>
  ACCY_FN u32 first(int half) const {
    return depth % Format::kWeights | half * kHalfRun | lane_quad() * kQuad;
  }

  ACCY_FN Pack<InA, kQuad> activation_quad(u32 row, int half) const {
    return shared_at<Pack<InA, kQuad>>(activations + row * ActivationSteps::kPitch +
                                       (half * kHalfRun + lane_quad() * kQuad) * sizeof(InA));
  }
};

// The sums on their way to c, in the stages' memory.
ACCY_FN Sum& tile_sum(u32 row, u32 column) {
  return shared_at<Sum>((row * sums_pitch(kColumns) + column) * sizeof(Sum));
}

template <class Tile>
ACCY_FN void accumulate(const Args& args, Tile& tile) {
  constexpr u32 kStageSteps = kStageDepth / kStepDepth;
  const TilePosition at = position_of_tile(args, blockIdx.x);
  const Product product(args, at.batch);
  const WeightStages weights(args, product, at.column);
  const ActivationSteps activations(args, product, at.row);
  const bool has_columns = at.column + threadIdx.x / kWarp * kWarpColumns < args.n;

  weights.fetch(0);
  activations.fetch(0);
#pragma unroll 1
  for (int step = 0, left = product.k; left > 0; ++step, left -= kStepDepth) {
    wait_for_chunks();
    if (step % kStageSteps == 0) weights.fetch(step / kStageSteps + 1);
    if (left > kStepDepth) activations.fetch(step + 1);
    if (!has_columns) continue;

    StagedRun run{.activations = activations.at(step),
                  .depth = step % kStageSteps * kStepDepth,
                  .left = left,
                  .rows = int(lesser<Index>(args.m - at.row, kRows))};
#pragma unroll
    for (int j = 0; j < kLaneColumns; ++j) {
      run.stages[j] = weights.at(step / kStageSteps, lane_column(j));
    }
#pragma unroll kUnrolledRuns
    for (int number = 0; number < kStepDepth / kRunDepth; ++number) {
      tile.add(run);
      run.activations += kRunDepth * sizeof(InA);
      run.depth += kRunDepth;
      if ((run.left -= kRunDepth) <= 0) break;
    }
    tile.end_step(step);
  }
}

// A lane's sums are a `Tile`, with
//
//   void add(const StagedRun&);
//   void end_step(u32 step);
//   void spread();  writes them to tile_sum
//   static Sum checked(Sum sum, const Product&, Index row, Index column);  what c is made of
template <class Tile>
ACCY_FN void multiply_weights(const Args& args) {
  Tile tile;
  accumulate(args, tile);
  __syncthreads();
  tile.spread();
  __syncthreads();

  const TilePosition at = position_of_tile(args, fresh_block_index());
  const Product product(args, at.batch);
  // Neighbouring threads take neighbours in c.
  const bool down = column_stride(args, kTensorC) != 1;
#pragma unroll 1
  for (u32 slot = threadIdx.x; slot < kRows * kColumns; slot += kThreads) {
    const u32 i = down ? slot % kRows : slot / kColumns;
    const u32 j = down ? slot / kRows : slot % kColumns;
    const Index row = at.row + i;
    const Index column = at.column + j;
    if (row >= args.m || column >= args.n) continue;
    finish_element(args, product, row, column, Tile::checked(tile_sum(i, j), product, row, column));
  }
}
