// A few rows times quantised weights, in f32: weights.hpp with a as it is.
//
// A group without an offset is summed over its signed codes, and scaled once. With an offset each
// weight is decoded, since the sums of the two terms could cancel far below their errors.
#include "families/matmul/kernels/cpu/weights.hpp"

using given::InB, given::kTileRows;

struct Decoding {
  // mxfp4's weights can overflow.
  static constexpr bool kFactorsScales = !InB::kHasOffset && !kSame<InB, mxfp4>;
  // For each row, so that enough FMAs are in flight.
  static constexpr int kChains = ceil_div(4, kTileRows);

  using Run = Vec<f32, kRun>;
  static constexpr bool kUnrollsRuns = false;

  ACCY_FN static int height(Index /*rows*/) { return kTileRows; }

  ACCY_FN static void conclude(Sums* /*totals*/, int /*height*/) {}

  ACCY_FN static void add(const Group& group, int part, const Run* runs, int /*height*/,
                          Sums* sums) {
    const f32* const a = reinterpret_cast<const f32*>(runs) + part * InB::kGroup;
    Sums chains[kTileRows][kChains];
#pragma unroll
    for (int i = 0; i < InB::kGroup; ++i) {
      const Sums b = kFactorsScales ? group.raised_code(i) : group.weight(i);
#pragma unroll
      for (int row = 0; row < kTileRows; ++row) {
        Sums& chain = chains[row][i % kChains];
        const Sums left = splat<Sums>(a[row * kRun + i]);
        chain = i < kChains ? left * b : multiply_add(left, b, chain);
      }
    }
#pragma unroll
    for (int row = 0; row < kTileRows; ++row) {
      Sums sum = chains[row][0];
#pragma unroll
      for (int chain = 1; chain < kChains; ++chain) sum += chains[row][chain];
      sums[row] =
          kFactorsScales ? multiply_add(sum, group.scale * 0x1p-24F, sums[row]) : sums[row] + sum;
    }
  }
};

ACCY_KERNEL() { multiply_weights<Decoding>(args, host); }
