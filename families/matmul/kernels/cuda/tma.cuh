// Hopper's tensor memory accelerator: boxes of a batch of matrices, to and from shared memory.
//
// A map's axes are the item in a line, the line, and the plane. Boxes are one panel of a
// SwizzledTile wide, and start on a multiple of 1024 bytes, the period of the swizzle.
#pragma once

#include "families/matmul/kernels/cuda/warp_epilogue.cuh"

using given::Out, given::Acc, given::kScales;

constexpr int kPanelBytes = 128;
constexpr u32 kSwizzlePeriod = 1024;

// True in one lane of the warp, always the same. Unlike a test of the lane's number, it lets the
// assembler keep that lane's operands in uniform registers.
ACCY_FN bool is_elected() {
  u32 elected;
  asm volatile(
      "{ .reg .pred p; .reg .b32 lane; elect.sync lane|p, 0xffffffff; selp.u32 %0, 1, 0, p; }"
      : "=r"(elected));
  return elected != 0;
}

ACCY_FN void prefetch_map(const TensorMap& map) {
  asm volatile("prefetch.tensormap [%0];" ::"l"(&map) : "memory");
}

// Makes this thread's writes to shared memory visible to TMA.
ACCY_FN void fence_for_tma() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }

// Fills a factor's stage. Its bytes, zeros beyond the factor included, count towards `barrier`.
template <class Stage>
ACCY_FN void load_stage(const TensorMap& map, u32 stage, u32 barrier, int outer, int depth,
                        int plane) {
  constexpr int kPanelItems = kPanelBytes / sizeof(Operand);
#pragma unroll
  for (int item = 0; item < Stage::kLength; item += kPanelItems) {
    asm volatile(
        "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes"
        " [%0], [%1, {%2, %3, %4}], [%5];" ::"r"(
            shared_address(stage + Stage::Layout::at(0, item * sizeof(Operand)))),
        "l"(&map), "r"((Stage::kByOuter ? outer : depth) + item),
        "r"(Stage::kByOuter ? depth : outer), "r"(plane), "r"(barrier)
        : "memory");
  }
}

// Stores a warp's 16 rows of sums, scaled and rounded in registers, while the warp goes on to its
// next tile. Panels take turns in two buffers, so one is written while the other is read.
class BoxStore {
  using Layout = SwizzledTile<kStripRows, kPanelBytes>;

 public:
  ACCY_FN explicit BoxStore(u32 buffers) : buffer_(buffers) {}

  template <int Columns, class A>
  ACCY_FN void store(const A& args, const Sum* sums, int row, int column, int plane) {
    constexpr int kPanelItems = kPanelBytes / sizeof(Out);
#pragma unroll
    for (int first = 0; first < Columns; first += kPanelItems) {
      if (is_elected()) asm volatile("cp.async.bulk.wait_group.read 1;" ::: "memory");
      __syncwarp();
#pragma unroll
      for (int item = 0; item < kPanelItems; item += 16) {
        write_square(args, sums + (first + item) / 2, item * sizeof(Out));
      }
      fence_for_tma();
      __syncwarp();
      if (is_elected()) {
        asm volatile(
            "cp.async.bulk.tensor.3d.global.shared::cta.bulk_group [%0, {%1, %2, %3}], [%4];\n"
            "cp.async.bulk.commit_group;" ::"l"(&args.c_map),
            "r"(column + first), "r"(row), "r"(plane), "r"(shared_address(buffer_ + turn_))
            : "memory");
      }
      turn_ ^= Layout::kBytes;
    }
  }

  // Ahead of the block's end, which frees its shared memory.
  ACCY_FN static void finish() {
    if (is_elected()) asm volatile("cp.async.bulk.wait_group.read 0;" ::: "memory");
  }

 private:
  // 16 x 16 results, of which a lane has four pairs.
  template <class A>
  ACCY_FN void write_square(const A& args, const Sum* sums, int byte) const {
    Packed<Out, 2> pairs[4];
#pragma unroll
    for (int q = 0; q < 4; ++q) {
      Pack<Acc, 2> values;
#pragma unroll
      for (int j = 0; j < 2; ++j) {
        values[j] = Acc(sums[2 * q + j]);
        if constexpr (kScales) values[j] = op::mul(values[j], args.alpha);
      }
      pairs[q] = round_to_out(values);
    }
    const u32 lane = threadIdx.x % kWarp;
    if constexpr (sizeof(typename Packed<Out, 2>::Word) == 4) {
      const u32 offset = Layout::moved(Layout::at(lane % 16, lane / 16 * 16), 0, byte);
      asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(
                       shared_address(buffer_ + turn_ + offset)),
                   "r"(u32(pairs[0].words[0])), "r"(u32(pairs[1].words[0])),
                   "r"(u32(pairs[2].words[0])), "r"(u32(pairs[3].words[0]))
                   : "memory");
    } else {
#pragma unroll
      for (int q = 0; q < 4; ++q) {
        const u32 offset =
            Layout::moved(Layout::at(lane / 4, lane % 4 * 8), q % 2 * 8, byte + q / 2 * 32);
        shared_at<Packed<Out, 2>>(buffer_ + turn_ + offset) = pairs[q];
      }
    }
  }

  u32 buffer_;
  u32 turn_ = 0;
};
