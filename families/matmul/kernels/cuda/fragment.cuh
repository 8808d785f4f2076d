// The operands of mma.sync: how they are read from a stage, and multiplied.
//
// A fragment is 16 outers by one step. Lane 4g + t holds, for outers g and g + 8, the t-th word of
// each half of the step; of f64, the step's t-th element.
#pragma once

#include "families/common/kernels/cuda_ldmatrix.cuh"
#include "families/matmul/kernels/cuda/shared_layout.cuh"

using given::InA, given::InB;

constexpr int kFragmentSide = 16;

// A fragment of a alternates between its two halves of outers. One of b is two operands of 8
// outers.
using Fragment = If<kSame<Operand, f64>, Pack<f64, 2>, Pack<u32, 4>>;

template <class Stage, bool IsB, class Result = Fragment>
class FragmentReader {
 public:
  // `first` is the warp's first outer.
  ACCY_FN FragmentReader(u32 first, u32 lane) : swapped_(lane % 4 >= 2) {
    // For ldmatrix, lane 8q + r names line r of the fragment's q-th word.
    const u32 q = lane / 8;
    const u32 r = lane % 8;
    if constexpr (!Stage::kByMatrices) {
      offset_ = Stage::at(first + lane / 4, lane % 4);
    } else if constexpr (Stage::kInterleaved) {
      // Two matrices hold each lane's four depths, a pair in each. Half of the lanes take theirs in
      // the other order, which spreads a matrix over all banks.
      offset_ = Stage::at(first, q / 2 * 16 + r / 2 * 4 + (q % 2 ^ r / 4) * 2 + r % 2);
    } else if constexpr (Stage::kByOuter) {
      offset_ = Stage::at(first + outer_of(q), depth_of(q) + r);
    } else {
      offset_ = Stage::at(first + outer_of(q) + r, depth_of(q));
    }
  }

  ACCY_FN Result read(u32 stage, int fragment, int step) const {
    const auto at = [&](int outer, int depth) {
      return stage +
             Stage::moved(offset_, fragment * kFragmentSide + outer, step * kStepDepth + depth);
    };
    Result words;
    if constexpr (kSame<Operand, f64>) {
#pragma unroll
      for (int half = 0; half < 2; ++half) words[half] = shared_at<f64>(at(8 * half, 0));
    } else if constexpr (!Stage::kByMatrices) {
#pragma unroll
      for (int q = 0; q < 4; ++q) words[q] = shared_at<u32>(at(outer_of(q), depth_of(q)));
    } else if constexpr (Stage::kInterleaved) {
      const Pack<u32, 4> m = load_matrices<true>(shared_address(at(0, 0)));
      const u32 even = swapped_ ? 0x2064 : 0x6420;
#pragma unroll
      for (int q = 0; q < 4; ++q) {
        const int pair = depth_of(q) == 0 ? 0 : 2;
        words[q] = __byte_perm(m[pair], m[pair + 1], outer_of(q) == 0 ? even : even + 0x1111);
      }
    } else {
      words = load_matrices<Stage::kByOuter>(shared_address(at(0, 0)));
    }
    return words;
  }

 private:
  ACCY_FN static constexpr u32 outer_of(u32 word) { return (IsB ? word / 2 : word % 2) * 8; }
  ACCY_FN static constexpr u32 depth_of(u32 word) {
    return (IsB ? word % 2 : word / 2) * (kStepDepth / 2);
  }

  u32 offset_;
  bool swapped_;
};

// The instruction would cut the low bits off f32, which biases the sum.
template <class F>
ACCY_FN void round_to_tf32(F& fragment) {
  if constexpr (kSame<Operand, f32>) {
#pragma unroll
    for (int q = 0; q < 4; ++q) {
      asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(fragment[q]) : "f"(bit_cast<f32>(fragment[q])));
    }
  }
}

// d += a * (one half of b): 16 x 8 sums, of which lane 4g + t has columns 2t and 2t + 1 of row g,
// then of row g + 8. Older devices build that from smaller instructions.
template <class S, class F>
ACCY_FN void multiply_fragments(S* d, const F& a, const F& b, int half) {
#define ACCY_MMA_16X8(shape, types, sum)                                          \
  asm volatile("mma.sync.aligned." shape ".row.col." types                        \
               " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
               : sum(d[0]), sum(d[1]), sum(d[2]), sum(d[3])                       \
               : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[2 * half]),    \
                 "r"(b[2 * half + 1]))
#define ACCY_MMA_16X8_SHALLOW(shape, types, sum, word, a0, a1, b0)    \
  asm volatile("mma.sync.aligned." shape ".row.col." types            \
               " {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};" \
               : sum(d[0]), sum(d[1]), sum(d[2]), sum(d[3])           \
               : word(a0), word(a1), word(b0))
#define ACCY_MMA_8X8(shape, types, sum, word, rows, a0, b0)                                   \
  asm volatile("mma.sync.aligned." shape ".row.col." types " {%0, %1}, {%2}, {%3}, {%0, %1};" \
               : sum(d[2 * (rows)]), sum(d[2 * (rows) + 1])                                   \
               : word(a0), word(b0))
#define ACCY_MMA_OF_BYTES(form, shape, ...)         \
  if constexpr (kSame<InA, i8> && kSame<InB, i8>) { \
    form(shape, "s32.s8.s8.s32", __VA_ARGS__);      \
  } else if constexpr (kSame<InA, i8>) {            \
    form(shape, "s32.s8.u8.s32", __VA_ARGS__);      \
  } else if constexpr (kSame<InB, i8>) {            \
    form(shape, "s32.u8.s8.s32", __VA_ARGS__);      \
  } else {                                          \
    form(shape, "s32.u8.u8.s32", __VA_ARGS__);      \
  }

  if constexpr (kSame<Operand, f64> && __CUDA_ARCH__ >= 900) {
    ACCY_MMA_16X8_SHALLOW("m16n8k4", "f64.f64.f64.f64", "+d", "d", a[0], a[1], b[half]);
  } else if constexpr (kSame<Operand, f64>) {
#pragma unroll
    for (int i = 0; i < 2; ++i)
      ACCY_MMA_8X8("m8n8k4", "f64.f64.f64.f64", "+d", "d", i, a[i], b[half]);
  } else if constexpr (__CUDA_ARCH__ < 800) {
#pragma unroll
    for (int q = 0; q < 4; ++q) {
      const auto right = b[2 * half + q / 2];
      if constexpr (sizeof(Operand) == 1) {
        ACCY_MMA_OF_BYTES(ACCY_MMA_8X8, "m8n8k16", "+r", "r", q % 2, a[q], right)
      } else if (q % 2 == 0) {
        ACCY_MMA_16X8_SHALLOW("m16n8k8", "f32.f16.f16.f32", "+f", "r", a[q], a[q | 1], right);
      }
    }
  } else if constexpr (kSame<Operand, f16>) {
    ACCY_MMA_16X8("m16n8k16", "f32.f16.f16.f32", "+f");
  } else if constexpr (kSame<Operand, bf16>) {
    ACCY_MMA_16X8("m16n8k16", "f32.bf16.bf16.f32", "+f");
  } else if constexpr (kSame<Operand, f32>) {
    ACCY_MMA_16X8("m16n8k8", "f32.tf32.tf32.f32", "+f");
  } else {
    ACCY_MMA_OF_BYTES(ACCY_MMA_16X8, "m16n8k32", "+r")
  }
#undef ACCY_MMA_OF_BYTES
#undef ACCY_MMA_16X8
#undef ACCY_MMA_16X8_SHALLOW
#undef ACCY_MMA_8X8
}
