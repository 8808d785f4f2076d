// Brings the weights, and the activations that they multiply, to shared memory as they are stored.
//
// Blocks of weights lie at any address, so a column's stage is not copied exactly: its buffer is a
// window on the column, of whole aligned sectors, and the stage starts somewhere in the first. The
// window takes in the sector in which the next stage starts, and hands that on. So each sector is
// read once, 16 bytes to a lane. What the window has of other columns is never used.
#pragma once

#include "families/common/kernels/cuda_quantized.cuh"
#include "families/matmul/kernels/cuda/output.cuh"
#include "families/matmul/kernels/cuda/shared_memory.cuh"
#include "families/matmul/kernels/cuda/weight_layout.hpp"

using given::InA, given::InB;
using given::kAlignmentB;             // in bytes, of every block or element of b
using given::kPacksA;                 // whether a's rows are whole aligned chunks
using given::kRows, given::kColumns;  // of a block's tile of c
using given::kStageDepth;             // of b
using given::kStepDepth;              // of a; it divides kStageDepth
using given::kThreads;                // in a block

// Copies a chunk of 16 aligned bytes, or writes zeros if it does not exist.
ACCY_FN void copy_chunk(u32 to, const u8* from, bool exists = true) {
  if constexpr (kHasAsyncCopies) {
    copy_async<kChunkBytes, false>(to, __cvta_generic_to_global(from), exists, true);
  } else {
    shared_at<uint4>(to) = exists ? *reinterpret_cast<const uint4*>(from) : uint4{};
  }
}

// After this, all that any thread has copied may be read.
ACCY_FN void wait_for_chunks() {
  if constexpr (kHasAsyncCopies) asm volatile("cp.async.wait_all;" ::: "memory");
  __syncthreads();
}

// Two buffers of windows, at the start of shared memory.
class WeightStages {
  static constexpr u32 kStageBytes = bytes_for<InB>(kStageDepth);
  static constexpr u32 kPitch = window_pitch(kStageBytes);
  static constexpr u32 kChunks = kPitch / kChunkBytes - 1;
  static constexpr u32 kSectorChunks = kSectorBytes / kChunkBytes;

 public:
  static constexpr u32 kBytes = 2 * kColumns * kPitch;

  // From that column of b on.
  ACCY_FN WeightStages(const Args& args, const Product& product, Index column)
      : args_(args),
        first_(address_of(product.b.at(column, 0))),
        length_(bytes_for<InB>(product.k)),
        columns_(lesser<Index>(args.n - column, kColumns)) {}

  // Where that stage of a column starts in shared memory.
  ACCY_FN u32 at(u32 stage, u32 column) const {
    return window(stage, column) + skew(stage, column);
  }

  // The stage before it has landed, and the one before that is no longer read.
  ACCY_FN void fetch(u32 stage) const {
    const int left = lesser<Index>(length_ - Index(stage) * kStageBytes, kPitch);
    if (left <= 0) return;
    if (stage > 0) hand_on_sectors(stage);
#pragma unroll 2
    for (u32 slot = threadIdx.x; slot < columns_ * kChunks; slot += kThreads) {
      const u32 column = slot / kChunks;
      const u32 chunk = slot % kChunks;
      const int byte = chunk * kChunkBytes - skew(stage, column);  // from the stage's start
      const bool is_new = stage == 0 ? byte > -kChunkBytes : chunk >= kSectorChunks;
      const u32 last_sector = (skew(stage, column) + kStageBytes) / kSectorBytes;
      if (!is_new || byte >= left || chunk / kSectorChunks > last_sector) continue;
      copy_within_b(window(stage, column) + chunk * kChunkBytes, start(stage, column) + byte);
    }
  }

 private:
  ACCY_FN const u8* start(u32 stage, u32 column) const {
    return first_ + Index(stage) * kStageBytes + column * args_.b_pitch;
  }
  ACCY_FN u32 skew(u32 stage, u32 column) const {
    return u32(reinterpret_cast<u64>(start(stage, column))) % kSectorBytes;
  }
  ACCY_FN static u32 window(u32 stage, u32 column) {
    return (stage % 2 * kColumns + column) * kPitch;
  }

  ACCY_FN void hand_on_sectors(u32 stage) const {
    for (u32 slot = threadIdx.x; slot < columns_ * kSectorChunks; slot += kThreads) {
      const u32 column = slot / kSectorChunks;
      const u32 byte = slot % kSectorChunks * kChunkBytes;
      const u32 sector = at(stage - 1, column) + kStageBytes - skew(stage, column);
      shared_at<uint4>(window(stage, column) + byte) = shared_at<uint4>(sector + byte);
    }
  }

  // Only the first and last chunks of b can stick out of it.
  ACCY_FN void copy_within_b(u32 to, const u8* from) const {
    const Index offset = from - address_of(args_.b);
    if (offset >= args_.b_begin && offset + kChunkBytes <= args_.b_end) return copy_chunk(to, from);
#pragma unroll 1
    for (int i = 0; i < kChunkBytes; ++i) {
      shared_at<u8>(to + i) = offset + i >= args_.b_begin && offset + i < args_.b_end ? from[i] : 0;
    }
  }

  const Args& args_;
  const u8* first_;
  Index length_;  // of a column, in bytes
  u32 columns_;
};

// Reads a block of a stage, for the decoders.
template <Quantized Format>
struct SharedBlock {
  u32 start;

  template <class T>
  ACCY_FN T field(u32 offset) const {
    const u32 at = start + offset;
    if constexpr (sizeof(T) <= kAlignmentB) {
      return shared_at<T>(at);
    } else if constexpr (kAlignmentB == 2) {
      return shared_at<u16>(at) | u32(shared_at<u16>(at + 2)) << 16;
    } else {
      const u32 last = at + sizeof(T) - 1;
      return __funnelshift_r(shared_at<u32>(at & ~3U), shared_at<u32>(last & ~3U), at * 8);
    }
  }
  ACCY_FN u32 word(u32 i) const { return field<u32>(Format::kBody + 4 * i); }
};

// Two buffers of kRows x kStepDepth, after the weights'. Elements beyond a are zeros.
class ActivationSteps {
 public:
  static constexpr u32 kPitch = activation_pitch(kStepDepth * sizeof(InA));

  // From that row of a on.
  ACCY_FN ActivationSteps(const Args& args, const Product& product, Index row)
      : a_(product.a.from(row, 0)), rows_(lesser<Index>(args.m - row, kRows)), k_(product.k) {}

  ACCY_FN static u32 at(u32 step) { return WeightStages::kBytes + step % 2 * kRows * kPitch; }

  ACCY_FN void fetch(u32 step) const {
    constexpr u32 kWidth = kPacksA ? kChunkBytes / sizeof(InA) : 1;
    constexpr u32 kRowSlots = kStepDepth / kWidth;
#pragma unroll 4
    for (u32 slot = threadIdx.x; slot < kRows * kRowSlots; slot += kThreads) {
      const u32 row = slot / kRowSlots;
      const u32 item = slot % kRowSlots * kWidth;
      const u32 depth = step * kStepDepth + item;
      const u32 to = at(step) + row * kPitch + item * sizeof(InA);
      const bool exists = row < rows_ && depth < k_;
      if constexpr (kPacksA) {
        copy_chunk(to, address_of(a_.at(row, depth)), exists);
      } else {
        shared_at<InA>(to) = exists ? *a_.at(row, depth) : InA{};
      }
    }
  }

 private:
  FactorA a_;
  u32 rows_;
  u32 k_;
};
