// Activations of f16 or bf16 times quantised weights or bytes, on tensor cores. See
// weight_product.cuh.
//
// No weight is rounded, or has to fit f16's range. The fragments hold the codes, which both types
// hold exactly, and the sum over each group is then scaled in f32:
//
//   sum += scale * dot(codes, x) + offset * dot(ones, x)
//
// Weights are the instruction's first operand, so a lane gets sums of the very columns whose scales
// it has read. Any order of k serves if both operands share it, so a quad stands for the depths
// 2t, 2t + 1, 2t + 8 and 2t + 9.
#include "families/matmul/kernels/cuda/weight_product.cuh"

using given::InA, given::kRows, given::kThreads;
using given::kResidentBlocks;  // that a multiprocessor should hold

constexpr bool kIsF16 = kSame<InA, f16>;
constexpr u32 kEachHalf = 0x00010001;
constexpr u32 kOnes = (kIsF16 ? 0x3c00 : 0x3f80) * kEachHalf;

// Two neighbours of the four codes, less the bias. They become the last places of 1024 or of 128.
ACCY_FN u32 code_pair(u32 codes, u32 pair) {
  if constexpr (!kIsF16 && FormatB::kTop >= 128) {
    return __byte_perm(bit_cast<u32>(unbiased_code<FormatB>(codes, 2 * pair)),
                       bit_cast<u32>(unbiased_code<FormatB>(codes, 2 * pair + 1)), 0x7632);
  } else {
    constexpr u32 kBase = kIsF16 ? 0x6400 : 0x4300;
    constexpr u32 kSubtracted = (0x8000 | kBase | FormatB::kBias) * kEachHalf;
    u32 both = __byte_perm(codes, kBase, 0x5150 + pair * 0x0202);
    if constexpr (kIsF16) {
      asm("fma.rn.f16x2 %0, %0, %1, %2;" : "+r"(both) : "r"(kOnes), "r"(kSubtracted));
    } else {
      asm("fma.rn.bf16x2 %0, %0, %1, %2;" : "+r"(both) : "r"(kOnes), "r"(kSubtracted));
    }
    return both;
  }
}

// d += w * x, for 16 columns of weights and 8 rows of activations. Lane 4g + t has rows 2t and
// 2t + 1 of column g, then of column g + 8.
ACCY_FN void add_dots(Pack<f32, 4>& d, const Pack<u32, 4>& w, const Pack<u32, 2>& x) {
#define ACCY_MMA(form, operands, ...)                                                        \
  asm volatile("mma.sync.aligned." form " {%0, %1, %2, %3}, " operands ", {%0, %1, %2, %3};" \
               : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])                              \
               : __VA_ARGS__)
#define ACCY_MMA_DEEP(types)                                                              \
  ACCY_MMA("m16n8k16.row.col." types, "{%4, %5, %6, %7}, {%8, %9}", "r"(w[0]), "r"(w[1]), \
           "r"(w[2]), "r"(w[3]), "r"(x[0]), "r"(x[1]))
  if constexpr (__CUDA_ARCH__ < 800) {
#pragma unroll
    for (int i = 0; i < 2; ++i) {
      ACCY_MMA("m16n8k8.row.col.f32.f16.f16.f32", "{%4, %5}, {%6}", "r"(w[2 * i]),
               "r"(w[2 * i + 1]), "r"(x[i]));
    }
  } else if constexpr (kIsF16) {
    ACCY_MMA_DEEP("f32.f16.f16.f32");
  } else {
    ACCY_MMA_DEEP("f32.bf16.bf16.f32");
  }
#undef ACCY_MMA_DEEP
#undef ACCY_MMA
}

class MmaSums {
 public:
  ACCY_FN void add(const StagedRun& run) {
#pragma unroll
    for (int half = 0; half < 2; half += kGroupHalves) add_group(run, half);
  }

  ACCY_FN void end_step(u32 /*step*/) {}

  ACCY_FN void spread() const {
#pragma unroll
    for (int i = 0; i < kDown; ++i) {
#pragma unroll
      for (int q = 0; q < 2 * kLaneColumns; ++q) {
        tile_sum(8 * i + 2 * lane_quad() + q % 2, lane_column(q / 2)) = sums_[i][q];
      }
    }
  }

  // A group's dot can overflow before it is scaled, and an infinite x can meet itself in the
  // offset's term. So a sum that is not finite is formed again from the decoded weights.
  ACCY_FN static f32 checked(f32 sum, const Product& product, Index row, Index column) {
    if (sum - sum == 0) return sum;
    f64 again = 0;
#pragma unroll 1
    for (Index depth = 0; depth < product.k && again == again; ++depth) {
      again += cast<f64>(*product.a.at(row, depth)) * cast<f64>(*product.b.at(column, depth));
    }
    return again;
  }

 private:
  static constexpr int kDown = kRows / 8;
  static constexpr int kAcross = kLaneColumns / 2;
  static constexpr int kGroupHalves = FormatB::kGroup / kHalfRun;

  template <class Format = FormatB>
  ACCY_FN void add_group(const StagedRun& run, int first_half) {
    Pack<u32, 4> weights[kAcross][kGroupHalves];
    f32 scales[kLaneColumns];
    f32 offsets[kLaneColumns];
#pragma unroll
    for (int j = 0; j < kLaneColumns; ++j) {
      const auto block = run.block<Format>(j);
      const u32 group = run.first<Format>(first_half) / Format::kGroup;
      scales[j] = Format::scale(block, group);
      if constexpr (Format::kHasOffset) offsets[j] = Format::offset(block, group);
#pragma unroll
      for (int h = 0; h < kGroupHalves; ++h) {
        const u32 codes = Format::codes(block, run.first<Format>(first_half + h) / kQuad);
        weights[j / 2][h][j % 2] = code_pair(codes, 0);
        weights[j / 2][h][j % 2 + 2] = code_pair(codes, 1);
      }
    }

#pragma unroll
    for (int i = 0; i < kDown; ++i) {
      if (kDown == 2 && 8 * i >= run.rows) break;
      Pack<f32, 4> dots[kAcross] = {};
      Pack<f32, 4> totals{};
#pragma unroll
      for (int h = 0; h < kGroupHalves; ++h) {
        const auto x =
            bit_cast<Pack<u32, 2>>(run.activation_quad(8 * i + lane_group(), first_half + h));
#pragma unroll
        for (int j = 0; j < kAcross; ++j) add_dots(dots[j], weights[j][h], x);
        if constexpr (Format::kHasOffset) add_dots(totals, {kOnes, kOnes, kOnes, kOnes}, x);
      }
#pragma unroll
      for (int q = 0; q < 2 * kLaneColumns; ++q) {
        f32& sum = sums_[i][q];
        sum = multiply_add(scales[q / 2], dots[q / 4][q % 4], sum);
        if constexpr (Format::kHasOffset) sum = multiply_add(offsets[q / 2], totals[q % 2], sum);
      }
    }
  }

  // For each 8 rows: the lane's two of them, in each of its columns.
  f32 sums_[kDown][2 * kLaneColumns] = {};
};

ACCY_KERNEL(kThreads, kResidentBlocks) { multiply_weights<MmaSums>(args); }
