// Attention on tensor cores, with mma.sync, where q, k and v are all f16 or all bf16.
//
// A warp has kBands bands of 16 rows. The fragments of its scores have the layout of a left factor,
// so they become weights without leaving the registers. Weights are rounded to the factors' type.
// Their total is summed with them, as one more feature whose value is 1, so it has the same
// rounding.
//
// Lane 4g + t holds, of each 16 x 8 sums, columns 2t and 2t + 1 of row g, and then of row g + 8.
#include "families/attention/kernels/cuda/block.cuh"
#include "families/common/kernels/cuda_ldmatrix.cuh"

using given::kBands;        // of a warp
using given::kValueGroups;  // of 8 sums in a row. The form for any size may have some to spare

using Sums = Pack<f32, 4>;

// d += a @ b, for 16 x 16 of a and 16 x 8 of b.
ACCY_FN void multiply(Sums& d, const Pack<u32, 4>& a, u32 b0, u32 b1) {
#define ACCY_MMA(type)                                                                \
  asm volatile("mma.sync.aligned.m16n8k16.row.col.f32." type "." type                 \
               ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
               : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])                       \
               : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1))
  if constexpr (__CUDA_ARCH__ < 800) {
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      asm volatile(
          "mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32"
          " {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
          : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
          : "r"(a[2 * half]), "r"(a[2 * half + 1]), "r"(half == 0 ? b0 : b1));
    }
  } else if constexpr (kSame<InQ, f16>) {
    ACCY_MMA("f16");
  } else {
    ACCY_MMA("bf16");
  }
#undef ACCY_MMA
}

ACCY_FN u32 narrowed(f32 first, f32 second) {
  u32 pair;
  if constexpr (__CUDA_ARCH__ < 800) {
    pair = bit_cast<u32>(Pack<InQ, 2>{cast<InQ>(first), cast<InQ>(second)});
  } else if constexpr (kSame<InQ, f16>) {
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(second), "f"(first));
  } else {
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(second), "f"(first));
  }
  return pair;
}

// With no expression to see them, scores count powers of 2 and not of e, which saves a product.
constexpr f64 kScoreUnit = kHasScore ? 1 : 0.6931471805599453;
ACCY_FN f32 weigh(f32 score, f32 peak) {
  return kHasScore ? weight_of(score - peak) : power_of_two(score - peak);
}

class Warp {
 public:
  ACCY_FN Warp() {
    each_row([&](int band, int half) { peaks_[band][half] = kNoPeak; });
  }

  template <bool Edge>
  ACCY_FN void score(const Args& args, Keys tile) {
    multiply_keys(args);
    each_row([&](int band, int half) {
      const int visible = Edge ? block.visible_in(tile, row(band, half)) : kTileKeys;
      f32 peak = peaks_[band][half];
#pragma unroll
      for (int j = 0; j < 2 * kKeyGroups; ++j) {
        const int key = j / 2 * 8 + column() + j % 2;
        f32& score = scores_[band][j / 2][2 * half + j % 2];
        score = kHasScore ? block.place(args, row(band, half), tile, key).score(score)
                          : fn::mul(score, args.scale * kLog2E);
        if (Edge && key >= visible) score = hidden<f32>();
        peak = fmax(peak, score);
      }
      peak = peak_across<4>(peak);
      const f32 decay = weigh(peaks_[band][half], peak);
      peaks_[band][half] = peak;
#pragma unroll
      for (int j = 0; j < 2 * kValueGroups + 1; ++j) sums_[band][j / 2][2 * half + j % 2] *= decay;
    });
  }

  ACCY_FN void add(const Args& args, bool guarded) {
    guarded ? add_visible_values(args) : multiply_values(args);
  }

  template <class Writer>
  ACCY_FN void leave(const Args& args, bool starts) {
    each_row([&](int band, int half) {
      const Tally tally{peaks_[band][half] * kScoreUnit, sums_[band][kValueGroups][2 * half]};
      const Writer writer(args, row(band, half), tally, column() == 0, starts);
#pragma unroll
      for (int n = 0; n < kValueGroups; ++n) {
        writer.template put<2>(args, 8 * n + column(), &sums_[band][n][2 * half]);
      }
    });
  }

 private:
  static constexpr int kKeyGroups = kTileKeys / 8;

  ACCY_FN static u32 lane() { return threadIdx.x % kWarp; }
  ACCY_FN static int first_row() { return threadIdx.x / kWarp * kBands * 16; }
  ACCY_FN static int row(int band, int half) {
    return first_row() + 16 * band + 8 * half + lane() / 4;
  }
  ACCY_FN static int column() { return lane() % 4 * 2; }
  ACCY_FN static bool is_spare(const Args& args, int group) {
    return kValuePadded == 0 && group >= 2 && 8 * group >= int(args.value_padded);
  }

  template <class Visit>
  ACCY_FN static void each_row(Visit visit) {
#pragma unroll
    for (int i = 0; i < 2 * kBands; ++i) visit(i / 2, i % 2);
  }

  ACCY_FN void multiply_keys(const Args& args) {
    const InQ* const q = stage_q(args).at(first_row() + lane() % 16, lane() / 16 * 8);
    const InK* const k = stage_k(args).at(lane() / 16 * 8 + lane() % 8, lane() / 8 % 2 * 8);
#pragma unroll
    for (int i = 0; i < kBands * kKeyGroups; ++i) scores_[i % kBands][i / kBands] = {};
#pragma unroll(kPadded == 0 ? 2 : kPadded / 16)
    for (int f = 0; f < int(args.padded); f += 16) {
      Pack<u32, 4> a[kBands];
#pragma unroll
      for (int band = 0; band < kBands; ++band) {
        a[band] = load_matrices<false>(shared_address(q + 16 * band * stage_q(args).pitch() + f));
      }
#pragma unroll
      for (int n = 0; n < kKeyGroups; n += 2) {
        const Pack<u32, 4> b =
            load_matrices<false>(shared_address(k + 8 * n * stage_k(args).pitch() + f));
#pragma unroll
        for (int band = 0; band < kBands; ++band) {
          multiply(scores_[band][n], a[band], b[0], b[1]);
          multiply(scores_[band][n + 1], a[band], b[2], b[3]);
        }
      }
    }
  }

  ACCY_FN void multiply_values(const Args& args) {
    constexpr u32 kOnes = kSame<InQ, f16> ? 0x3c003c00 : 0x3f803f80;
    const InV* const v = stage_v(args).at(lane() % 16, lane() / 16 * 8);
#pragma unroll
    for (int key = 0; key < kTileKeys; key += 16) {
      Pack<u32, 4> a[kBands];
#pragma unroll
      for (int band = 0; band < kBands; ++band) {
#pragma unroll
        for (int i = 0; i < 4; ++i) {
          const f32* const pair = &scores_[band][key / 8 + i / 2][i % 2 * 2];
          const f32 peak = peaks_[band][i % 2];
          a[band][i] = narrowed(weigh(pair[0], peak), weigh(pair[1], peak));
        }
        multiply(sums_[band][kValueGroups], a[band], kOnes, kOnes);
      }
#pragma unroll
      for (int n = 0; n < kValueGroups; n += 2) {
        if (is_spare(args, n)) break;
        const Pack<u32, 4> b =
            load_matrices<true>(shared_address(v + key * stage_v(args).pitch() + 8 * n));
#pragma unroll
        for (int band = 0; band < kBands; ++band) {
          multiply(sums_[band][n], a[band], b[0], b[1]);
          multiply(sums_[band][n + 1], a[band], b[2], b[3]);
        }
      }
    }
  }

  // A key at a time. The scores move down after each 8, since registers cannot be indexed.
  ACCY_FN void add_visible_values(const Args& args) {
#pragma unroll 1
    for (int key = 0; key < kTileKeys; ++key) {
      each_row([&](int band, int half) {
        const f32 even = scores_[band][0][2 * half];
        const f32 odd = scores_[band][0][2 * half + 1];
        const f32 score = __shfl_sync(kAllLanes, key % 2 == 0 ? even : odd, key % 8 / 2, 4);
        if (score == hidden<f32>()) return;
        const f32 weight = cast<f32>(cast<InQ>(weigh(score, peaks_[band][half])));
        sums_[band][kValueGroups][2 * half] += weight;
#pragma unroll
        for (int j = 0; j < 2 * kValueGroups; ++j) {
          if (is_spare(args, j / 4 * 2)) break;
          const f32 value = cast<f32>(*stage_v(args).at(key, j / 2 * 8 + column() + j % 2));
          sums_[band][j / 2][2 * half + j % 2] += weight * value;
        }
      });
      if (key % 8 < 7) continue;
#pragma unroll
      for (int i = 0; i < kBands * (kKeyGroups - 1); ++i) {
        scores_[i % kBands][i / kBands] = scores_[i % kBands][i / kBands + 1];
      }
    }
  }

  f32 peaks_[kBands][2];
  Sums scores_[kBands][kKeyGroups];
  Sums sums_[kBands][kValueGroups + 1] = {};  // the last group's first columns are the totals
};

ACCY_KERNEL(kThreads, kResidentBlocks) { attend_block<Warp>(args); }
