// Moves a factor from global to shared memory, one stage of Extent x Depth elements at a time, by
// way of registers: fetch() starts the loads, and put() converts and stores them later.
//
// Neighbouring threads read neighbouring addresses in either layout. Elements beyond the factor are
// never read, and are stored as zeros.
#pragma once

#include "families/common/kernels/cuda_quantized.cuh"
#include "families/matmul/kernels/cuda/output.cuh"

// A quad of 8-byte sums takes two accesses of 16 bytes. With a gap of as many after every 128
// bytes, each finds 8 neighbouring quads in different banks.
ACCY_FN constexpr int spaced(int outer) {
  return sizeof(Sum) == 8 ? outer + outer / 16 * 2 : outer;
}

// Indexed [depth][outer].
template <int Extent, int Depth>
struct alignas(16) Stage {
  // An odd multiple of 16 bytes puts depths 0 to 7 in different banks, which frees the transposing
  // stores of conflicts, and keeps quads aligned.
  static constexpr int kPitch = spaced(Extent) | 16 / sizeof(Sum);

  Sum items[Depth][kPitch];

  // A thread's place in any stage.
  class Cursor {
   public:
    ACCY_FN Cursor(int depth, int outer) : byte_(offset(0, outer)) { descend(depth); }

    ACCY_FN void descend(int depths) {
      byte_ += offset(depths, 0);
      asm volatile("" : "+r"(byte_));  // or the compiler would derive it from several others
    }

    template <class T = Pack<Sum, kQuad>>
    ACCY_FN T& at(Stage& stage, int depth, int outer) const {
      return *reinterpret_cast<T*>(reinterpret_cast<u8*>(&stage) + byte_ + offset(depth, outer));
    }

   private:
    ACCY_FN static constexpr int offset(int depth, int outer) {
      return (depth * kPitch + spaced(outer)) * sizeof(Sum);
    }

    int byte_;
  };
};

template <Order Contiguous, class In, bool Quads, int Extent, int Depth, int Threads>
class Loader {
 public:
  // `outers` is how many of the Extent exist.
  ACCY_FN Loader(const Factor<Contiguous, In>& factor, int outers)
      : factor_(factor.from(outer_of(threadIdx.x), depth_of(threadIdx.x))),
        outers_(outers - outer_of(threadIdx.x)),
        cursor_(depth_of(threadIdx.x), outer_of(threadIdx.x)) {}

  // Reads the next stage, given how much depth is left.
  ACCY_FN void fetch(int depths) {
    if (kSlots < Threads && threadIdx.x >= kSlots) return;
    depths -= depth_of(threadIdx.x);
#pragma unroll
    for (int pass = 0; pass < kPasses; ++pass) {
      const int outer = outer_of(pass * Threads);
      const int depth = depth_of(pass * Threads);
      held_[pass] = {};
      if (outer < outers_ && depth < depths) {
        held_[pass] = load_pack<kWidth>(factor_.at(outer, depth));
      }
    }
    factor_ = factor_.from(0, Depth);
  }

  ACCY_FN void put(Stage<Extent, Depth>& stage) const {
    if (kSlots < Threads && threadIdx.x >= kSlots) return;
#pragma unroll
    for (int pass = 0; pass < kPasses; ++pass) {
      const int outer = outer_of(pass * Threads);
      const int depth = depth_of(pass * Threads);
      Pack<Sum, kWidth> values;
#pragma unroll
      for (int i = 0; i < kWidth; ++i) values[i] = cast<Sum>(held_[pass][i]);
      if constexpr (kByOuter && Quads) {
        cursor_.at(stage, depth, outer) = values;
      } else if constexpr (kParts == 2) {
#pragma unroll
        for (int i = 0; i < kWidth / 2; ++i) {
          cursor_.template at<Pack<Sum, 2>>(stage, depth + i,
                                            outer) = {{values[2 * i], values[2 * i + 1]}};
        }
      } else {
#pragma unroll
        for (int i = 0; i < kWidth; ++i)
          cursor_.template at<Sum>(stage, depth + i, outer) = values[i];
      }
    }
  }

 private:
  static constexpr bool kByOuter = Contiguous == Order::along_outer;
  static constexpr int kWidth = Quads ? kQuad : 1;
  // A quad of pairs is two outers at two depths.
  static constexpr int kParts = Quads ? kPartsIn<Contiguous> : 1;
  static constexpr int kSlots = Extent * Depth / kWidth;
  static constexpr int kPasses = (kSlots + Threads - 1) / Threads;
  // Along k, threads cover 8 elements, a sector of f32, before they move to the next outer.
  static constexpr int kRun = 8;
  static constexpr int kRunSlots = kRun * kParts / kWidth;
  static_assert(Depth % kRun == 0);

  // A slot is one thread's access. All counts are powers of two, so that the position of slot
  // `thread + pass * Threads` is the sum of its terms' positions.
  ACCY_FN static constexpr int outer_of(u32 slot) {
    return kByOuter ? slot * kWidth % Extent : slot / kRunSlots * kParts % Extent;
  }
  ACCY_FN static constexpr int depth_of(u32 slot) {
    return kByOuter
               ? slot * kWidth / Extent
               : slot / (kRunSlots * Extent / kParts) * kRun + slot % kRunSlots * (kWidth / kParts);
  }

  Factor<Contiguous, In> factor_;  // from this thread's first slot
  int outers_;
  typename Stage<Extent, Depth>::Cursor cursor_;
  Pack<Decoded<In>, kWidth> held_[kPasses];
};
