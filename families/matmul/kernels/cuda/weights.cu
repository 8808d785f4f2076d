// A few rows of activations times weights, on the FMA pipes. Each weight is decoded to f32, and
// then multiplied. See weight_product.cuh.
#include "families/matmul/kernels/cuda/weight_product.cuh"

using given::kAlignmentB, given::kChained, given::kRows, given::kStepDepth, given::kThreads;
using given::kRaggedB;         // whether k may end within a run
using given::kResidentBlocks;  // that a multiprocessor should hold

// The lane's quad of one half of the run, in its column j.
template <class Format = FormatB>
ACCY_FN Pack<f32, kQuad> weight_quad(const StagedRun& run, int j, int half) {
  const int first = half * kHalfRun + lane_quad() * kQuad;
  Pack<f32, kQuad> quad;
  if constexpr (Quantized<Format>) {
    quad = decode_pack<Format, kQuad>(run.block<Format>(j), run.first<Format>(half));
  } else {
    constexpr int kWidth = kAlignmentB >= kQuad * sizeof(Format) ? kQuad : 1;
#pragma unroll
    for (int i = 0; i < kQuad; ++i) {
      const u32 at = run.stages[j] + (run.depth + first + i / kWidth) * sizeof(Format);
      quad[i] = cast<f32>(shared_at<Packed<Format, kWidth>>(at).unpack()[i % kWidth]);
    }
  }
#pragma unroll
  for (int i = 0; i < kQuad; ++i) {
    if (kRaggedB && first + i >= run.left) quad[i] = 0;
  }
  return quad;
}

class FmaSums {
 public:
  ACCY_FN void add(const StagedRun& run) {
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      Pack<f32, kQuad> weights[kLaneColumns];
#pragma unroll
      for (int j = 0; j < kLaneColumns; ++j) weights[j] = weight_quad(run, j, half);
#pragma unroll
      for (int i = 0; i < kRows; ++i) {
        if (i > 0 && i % 4 == 0 && i >= run.rows) break;
        const Pack<InA, kQuad> activations = run.activation_quad(i, half);
#pragma unroll
        for (int d = 0; d < kQuad; ++d) {
#pragma unroll
          for (int j = 0; j < kLaneColumns; ++j) {
            sums_[i][j] = multiply_add(cast<f32>(activations[d]), weights[j][d], sums_[i][j]);
          }
        }
      }
    }
  }

  // A lane has a quarter of the terms.
  ACCY_FN void end_step(u32 step) {
    if (!ends_chain<kStepDepth / 4>(Always<kChained>{}, step)) return;
#pragma unroll
    for (int i = 0; i < kRows; ++i) {
#pragma unroll
      for (int j = 0; j < kLaneColumns; ++j) carry(highs_[i][j], sums_[i][j]);
    }
  }

  ACCY_FN void spread() const {
#pragma unroll
    for (int i = 0; i < kRows; ++i) {
#pragma unroll
      for (int j = 0; j < kLaneColumns; ++j) {
        f32 sum = kChained ? highs_[i][j] + sums_[i][j] : sums_[i][j];
        sum += __shfl_xor_sync(kAllLanes, sum, 1);
        sum += __shfl_xor_sync(kAllLanes, sum, 2);
        if (lane_quad() == 0) tile_sum(i, lane_column(j)) = sum;
      }
    }
  }

  ACCY_FN static f32 checked(f32 sum, const Product&, Index, Index) { return sum; }

 private:
  f32 sums_[kRows][kLaneColumns] = {};
  f32 highs_[kRows][kLaneColumns] = {};  // only with kChained
};

ACCY_KERNEL(kThreads, kResidentBlocks) { multiply_weights<FmaSums>(args); }
