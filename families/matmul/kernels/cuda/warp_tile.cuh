// A warp's share of a tile of c, summed with mma.sync.
#pragma once

#include "families/matmul/kernels/cuda/fragment.cuh"
#include "families/matmul/kernels/cuda/warp_epilogue.cuh"

using given::kRows, given::kColumns, given::kSteps;
using given::kWarpsDown, given::kWarpsAcross;  // that share a tile

constexpr int kTileWarps = kWarpsDown * kWarpsAcross;

class WarpTile {
 public:
  // `warp` counts within the tile.
  ACCY_FN explicit WarpTile(u32 warp)
      : row_(warp % kWarpsDown * kWarpRows),
        column_(warp / kWarpsDown * kWarpColumns),
        a_(row_, threadIdx.x % kWarp),
        b_(column_, threadIdx.x % kWarp) {}

  // Adds that many stages. Fragments are read a step ahead of their use, from one stage to the next
  // too. The pipeline has
  //
  //   u32 acquire();         the offset of the next stage, once it may be read
  //   void refill(int part); for each of kSteps - 1 parts: a chance to load between the products
  //   void release();        this warp has read all of the stage
  //   bool kAlwaysReadable;  acquire() returns at once, even past the last stage
  //
  // The loop's only exit is at its end. With one ahead of the last products, and a copy of those
  // after it, ptxas moves the sums between registers, and spills them.
  template <class Pipeline>
  ACCY_FN void accumulate(Pipeline& pipeline, int stages) {
    static_assert(kSteps % 2 == 0);
    Operands operands[2];
    u32 stage = pipeline.acquire();
    read(operands[0], stage, 0);
#pragma unroll 1
    do {
#pragma unroll
      for (int step = 0; step < kSteps - 1; ++step) {
        read(operands[(step + 1) % 2], stage, step + 1);
        pipeline.refill(step);
        multiply(operands[step % 2]);
      }
      pipeline.release();
      // A read that is thrown away costs less than a branch around it.
      if (--stages > 0 || Pipeline::kAlwaysReadable) {
        stage = pipeline.acquire();
        read(operands[0], stage, 0);
      }
      multiply(operands[1]);
    } while (stages > 0);
  }

  // `buffer` is kStripBytes of this warp's own.
  ACCY_FN void finish(const Args& args, const TilePosition& at, u32 buffer) const {
    finish_warp_sums<kWarpRows, kWarpColumns, StageA::kInterleaved, StageB::kInterleaved>(
        args, Product(args, at.batch), at.row + row_, at.column + column_, sums_, buffer);
  }

 private:
  static constexpr int kWarpRows = kRows / kWarpsDown;
  static constexpr int kWarpColumns = kColumns / kWarpsAcross;
  static constexpr int kDown = kWarpRows / kFragmentSide;
  static constexpr int kAcross = kWarpColumns / kFragmentSide;

  struct Operands {
    Fragment a[kDown];
    Fragment b[kAcross];
  };

  ACCY_FN void read(Operands& operands, u32 stage, int step) const {
#pragma unroll
    for (int i = 0; i < kDown; ++i) operands.a[i] = a_.read(stage, i, step);
#pragma unroll
    for (int j = 0; j < kAcross; ++j) operands.b[j] = b_.read(stage + kOffsetB, j, step);
  }

  ACCY_FN void multiply(Operands& operands) {
#pragma unroll
    for (Fragment& fragment : operands.a) round_to_tf32(fragment);
#pragma unroll
    for (Fragment& fragment : operands.b) round_to_tf32(fragment);
#pragma unroll
    for (int i = 0; i < kDown; ++i) {
#pragma unroll
      for (int turn = 0; turn < 2 * kAcross; ++turn) {
        // Back and forth, so that each instruction shares an operand with the one before.
        const int j = i % 2 == 0 ? turn : 2 * kAcross - 1 - turn;
        multiply_fragments(sums_ + (i * 2 * kAcross + j) * 4, operands.a[i], operands.b[j / 2],
                           j % 2);
      }
    }
  }

  u32 row_;
  u32 column_;
  FragmentReader<StageA, false> a_;
  FragmentReader<StageB, true> b_;
  Sum sums_[kWarpRows * kWarpColumns / kWarp] = {};
};
