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

// Rows are padded with zeros from Features to Padded, a multiple of 16. They lie an odd number of
// packs apart, so that a pack of each of 8 rows covers every bank.
template <class T, int Rows, int Features, int Padded, u32 Start>
struct Stage {
  static constexpr int kPack = 16 / sizeof(T);
  static constexpr int kPacks = Padded / kPack;  // in a row
  static constexpr int kPitch = Padded + kPack;
  static constexpr u32 kEnd = Start + Rows * kPitch * sizeof(T);

  ACCY_FN static T* at(int row, int feature) {
    return reinterpret_cast<T*>(dynamic_shared<u8>() + Start) + row * kPitch + feature;
  }

  // Takes the first `rows` from row_at(row), with features `step` apart. The others become zeros.
  template <bool InPacks, class RowAt>
  ACCY_FN static void fill(RowAt row_at, Index step, int rows) {
    if constexpr (InPacks) {
      constexpr int kAcross = kPacks % 8 == 0 ? 8 : kPacks % 4 == 0 ? 4 : 2;
      constexpr int kDown = kThreads / kAcross;
      const int feature = threadIdx.x % kAcross * kPack;
#pragma unroll(kCopiesAsync ? 16 : 2)
      for (int pass = 0; pass < ceil_div(Rows, kDown); ++pass) {
        const int row = pass * kDown + threadIdx.x / kAcross;
        if (Rows % kDown != 0 && row >= Rows) break;
        const T* const from = row_at(row) + feature;
#pragma unroll
        for (int f = 0; f < Padded; f += kAcross * kPack) {
          copy_pack(at(row, feature + f), from + f,
                    row < rows && (Features == Padded || feature + f < Features));
        }
      }
    } else {
      // Neighbouring threads take neighbouring rows, unless the features are contiguous.
#pragma unroll 2
      for (u32 i = threadIdx.x; i < Rows * Padded; i += kThreads) {
        const int row = step == 1 ? i / Padded : i % Rows;
        const int feature = step == 1 ? i % Padded : i / Rows;
        *at(row, feature) =
            row < rows && feature < Features ? cast<T>(row_at(row)[feature * step]) : T{};
      }
    }
  }

  // The whole block asks. Adding 1 to an exponent of all ones carries into the sign's place.
  ACCY_FN static bool has_nonfinite() {
    constexpr u64 kSigns = ~0ULL / kHighest<Unsigned<sizeof(T)>> << (8 * sizeof(T) - 1);
    constexpr u64 kOnes = kSigns >> (kSame<T, f16> ? 5 : kSame<T, f64> ? 11 : 8);
    u64 carries = 0;
#pragma unroll 2
    for (u32 i = threadIdx.x; i < Rows * kPacks; i += kThreads) {
      const auto words = *reinterpret_cast<Pack<u64, 2>*>(at(i / kPacks, i % kPacks * kPack));
      carries |= ((words[0] & (kSigns - kOnes)) + kOnes) | ((words[1] & (kSigns - kOnes)) + kOnes);
    }
    return __syncthreads_or((carries & kSigns) != 0);
  }
};
