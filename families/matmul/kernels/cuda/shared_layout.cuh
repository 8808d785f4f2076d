// How the tensor-core kernels lay matrices out in shared memory.
#pragma once

#include "families/matmul/kernels/cuda/output.cuh"
#include "families/matmul/kernels/cuda/shared_memory.cuh"

using given::InA, given::InB, given::kOrderA, given::kOrderB;
using given::kGram;                   // whether one tile is all of a times its transpose
using given::kRows, given::kColumns;  // of a block's tile of c
using given::kSteps;                  // in a stage

// Lines of bytes, cut into panels at most 128 bytes wide. The atoms in each 128 bytes are permuted
// by those bytes' position, so that an atom of each of 128 / Atom lines covers every bank once.
// With 16-byte atoms these are the 32, 64 and 128-byte swizzles of TMA and wgmma.
template <int Lines, int LineBytes, int Atom = 16>
struct SwizzledTile {
  static constexpr u32 kSpan = LineBytes < 128 ? LineBytes : 128;
  static constexpr u32 kBytes = Lines * LineBytes;

  ACCY_FN static constexpr u32 at(u32 line, u32 byte) {
    const u32 plain = byte / kSpan * (Lines * kSpan) + line * kSpan + byte % kSpan;
    return plain ^ plain / 128 % greater<u32>(kSpan / Atom, 1) * Atom;
  }

  // at(l + line, b + byte), given at(l, b), where neither sum carries. For constants it costs a few
  // registers and no instruction, since most of the step becomes the access's displacement.
  ACCY_FN static constexpr u32 moved(u32 offset, u32 line, u32 byte) {
    constexpr u32 kPermuted = 0x70;
    return (offset ^ (at(line, byte) & kPermuted)) + (at(line, byte) & ~kPermuted);
  }
};

// What the tensor cores multiply. Factors reach them unconverted, and only bytes may differ in
// type.
using Operand = InA;
static_assert(kSame<InA, InB> || sizeof(InA) + sizeof(InB) == 2);

// Elements along k, in a step and in a stage.
constexpr int kStepDepth = kStepBytes / sizeof(Operand);
constexpr int kDepth = kSteps * kStepDepth;

// One stage of a factor. Its lines run along the axis that is contiguous in global memory.
template <Order Contiguous, int Extent>
struct FactorStage {
  static constexpr bool kByOuter = Contiguous == Order::along_outer;
  static constexpr int kLines = kByOuter ? kDepth : Extent;
  static constexpr int kLength = kByOuter ? Extent : kDepth;
  // Else fragments are read element by element, 32 bytes from each of four lines at a time.
  static constexpr bool kByMatrices = sizeof(Operand) < 4 || (sizeof(Operand) == 4 && !kByOuter);
  // Bytes can only be transposed in pairs, so a fragment's halves are its even and odd outers.
  static constexpr bool kInterleaved = sizeof(Operand) == 1 && kByOuter;

  using Layout = SwizzledTile<kLines, kLength * sizeof(Operand), kByMatrices ? 16 : 32>;

  ACCY_FN static constexpr u32 at(u32 outer, u32 depth) {
    return kByOuter ? Layout::at(depth, outer * sizeof(Operand))
                    : Layout::at(outer, depth * sizeof(Operand));
  }
  ACCY_FN static constexpr u32 moved(u32 offset, u32 outer, u32 depth) {
    return kByOuter ? Layout::moved(offset, depth, outer * sizeof(Operand))
                    : Layout::moved(offset, outer, depth * sizeof(Operand));
  }
};

// A stage holds a, then b. With kGram they are the same matrix, and held once.
using StageA = FactorStage<kOrderA, kRows>;
using StageB = FactorStage<kOrderB, kColumns>;
constexpr u32 kOffsetB = kGram ? 0 : StageA::Layout::kBytes;
constexpr u32 kStageBytes = kOffsetB + StageB::Layout::kBytes;
