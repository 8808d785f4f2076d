// Rows of q, k or v in a block's shared memory.
#pragma once

#include "families/common/kernels/element.hpp"

using given::kThreads;  // of a block

constexpr bool kCopiesAsync = __CUDA_ARCH__ >= 800;

ACCY_FN u32 shared_address(const void* pointer) { return u32(__cvta_generic_to_shared(pointer)); }

// 16 bytes from global memory, or zeros in place of bytes that must not be read.
ACCY_FN void copy_pack(void* to, const void* from, bool exists) {
  if constexpr (kCopiesAsync) {
    asm volatile(
        "{ .reg .pred none; setp.eq.u32 none, %2, 0;\n"
        "cp.async.cg.shared.global.L2::128B [%0], [%1], 16, none;\n}" ::"r"(shared_address(to)),
        "l"(__cvta_generic_to_global(from)), "r"(u32(exists))
        : "memory");
  } else {
    *static_cast<uint4*>(to) = exists ? *static_cast<const uint4*>(from) : uint4{};
  }
}

// After this, all that the block has filled may be read, and all that it has read may be refilled.
ACCY_FN void await_stages() {
  if constexpr (kCopiesAsync) asm volatile("cp.async.wait_all;" ::: "memory");
  __syncthreads();
}

// Rows are padded with zeros from `features` to `padded`, a multiple of 16. They lie an odd number
// of packs apart, so that a pack of each of 8 rows covers every bank. Padded is `padded`, or 0 if
// that is known only at run time.
template <class T, int Rows, int Padded>
struct Stage {
  static constexpr int kPack = 16 / sizeof(T);

  u32 start;  // in bytes
  int features;
  int padded;

  ACCY_FN int pitch() const { return padded + kPack; }
  ACCY_FN u32 end() const { return start + Rows * pitch() * sizeof(T); }
  ACCY_FN T* at(int row, int feature) const {
    return reinterpret_cast<T*>(dynamic_shared<u8>() + start) + row * pitch() + feature;
  }

  // Takes the first `rows` from row_at(row), with features `step` apart. The others become zeros.
  template <class RowAt>
  ACCY_FN void fill(bool in_packs, RowAt row_at, Index step, int rows) const {
    if constexpr (kSame<decltype(row_at(0)), const T*>) {
      if (in_packs) return fill_packs(row_at, rows);
    }
    fill_elements(row_at, step, rows);
  }

  // Both go by runs of a constant count of features: the whole row, if that is known.
  template <class RowAt>
  ACCY_FN void fill_packs(RowAt row_at, int rows) const {
    constexpr int kRun = Padded != 0 ? Padded : 8 * kPack;
    constexpr int kAcross = kRun / kPack % 8 == 0 ? 8 : kRun / kPack % 4 == 0 ? 4 : 2;
    constexpr int kDown = kThreads / kAcross;
    each_run<kRun>([&](int first) {
      const int feature = first + threadIdx.x % kAcross * kPack;
      if (Padded == 0 && feature >= padded) return;
#pragma unroll(kCopiesAsync ? 16 : 2)
      for (int pass = 0; pass < ceil_div(Rows, kDown); ++pass) {
        const int row = pass * kDown + threadIdx.x / kAcross;
        if (Rows % kDown != 0 && row >= Rows) break;
        const T* const from = row_at(row) + feature;
#pragma unroll
        for (int f = 0; f < kRun; f += kAcross * kPack) {
          copy_pack(at(row, feature + f), from + f,
                    row < rows && (features == padded || feature + f < features));
        }
      }
    });
  }

  // Neighbouring threads take neighbouring rows, unless the features are contiguous.
  template <class RowAt>
  ACCY_FN void fill_elements(RowAt row_at, Index step, int rows) const {
    constexpr int kRun = Padded != 0 ? Padded : 16;
    each_run<kRun>([&](int first) {
#pragma unroll 2
      for (u32 i = threadIdx.x; i < Rows * kRun; i += kThreads) {
        const int row = step == 1 ? i / kRun : i % Rows;
        const int feature = first + (step == 1 ? i % kRun : i / Rows);
        *at(row, feature) =
            row < rows && feature < features ? cast<T>(row_at(row)[feature * step]) : T{};
      }
    });
  }

  template <int Run, class Visit>
  ACCY_FN void each_run(Visit visit) const {
#pragma unroll 1
    for (int first = 0; first < (Padded != 0 ? Padded : padded); first += Run) visit(first);
  }

  // The whole block asks. Adding 1 to an exponent of all ones carries into the sign's place.
  ACCY_FN bool has_nonfinite() const {
    const u32 packs = padded / kPack;  // in a row
    constexpr u64 kSigns = ~0ULL / kHighest<Unsigned<sizeof(T)>> << (8 * sizeof(T) - 1);
    constexpr u64 kOnes = kSigns >> (kSame<T, f16> ? 5 : kSame<T, f64> ? 11 : 8);
    u64 carries = 0;
#pragma unroll 2
    for (u32 i = threadIdx.x; i < Rows * packs; i += kThreads) {
      const auto words = *reinterpret_cast<Pack<u64, 2>*>(at(i / packs, i % packs * kPack));
      carries |= ((words[0] & (kSigns - kOnes)) + kOnes) | ((words[1] & (kSigns - kOnes)) + kOnes);
    }
    return __syncthreads_or((carries & kSigns) != 0);
  }
};
