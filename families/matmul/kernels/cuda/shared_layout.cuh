// How the tensor-core kernels lay matrices out in shared memory.
#pragma once

#include "families/matmul/kernels/cuda_output.cuh"

// Shared memory is named by offsets into the launch's dynamic part.
template <class T>
ACCY_FN T& shared_at(u32 offset) {
  return *reinterpret_cast<T*>(dynamic_shared<u8>() + offset);
}
ACCY_FN u32 shared_address(u32 offset) {
  return u32(__cvta_generic_to_shared(dynamic_shared<u8>())) + offset;
}

// Lines of bytes, cut into panels at most 128 bytes wide. The atoms in each 128 bytes are permuted
// by those bytes' position, so that an atom of each of 128 / Atom lines covers every bank once.
// With 16-byte atoms these are the 32, 64 and 128-byte swizzles of TMA and wgmma.
template <int Lines, int LineBytes, int Atom = 16>
struct Sheet {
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

// A step is the depth of one tensor-core instruction: 32 bytes of any type. A stage has kSteps.
constexpr int kStepBytes = 32;
constexpr int kStepDepth = kStepBytes / sizeof(In);
constexpr int kDepth = kSteps * kStepDepth;

// One stage of a factor. Its lines run along the axis that is contiguous in global memory.
template <int Contiguous, int Extent>
struct FactorStage {
  static constexpr bool kByOuter = Contiguous == kAlongOuter;
  static constexpr int kLines = kByOuter ? kDepth : Extent;
  static constexpr int kLength = kByOuter ? Extent : kDepth;
  // Else fragments are read element by element, 32 bytes from each of four lines at a time.
  static constexpr bool kByMatrices = sizeof(In) < 4 || (sizeof(In) == 4 && !kByOuter);
  // Bytes can only be transposed in pairs, so a fragment's halves are its even and odd outers.
  static constexpr bool kInterleaved = sizeof(In) == 1 && kByOuter;

  using Layout = Sheet<kLines, kLength * sizeof(In), kByMatrices ? 16 : 32>;

  ACCY_FN static constexpr u32 at(u32 outer, u32 depth) {
    return kByOuter ? Layout::at(depth, outer * sizeof(In)) : Layout::at(outer, depth * sizeof(In));
  }
  ACCY_FN static constexpr u32 moved(u32 offset, u32 outer, u32 depth) {
    return kByOuter ? Layout::moved(offset, depth, outer * sizeof(In))
                    : Layout::moved(offset, outer, depth * sizeof(In));
  }
};

// A stage holds a, then b. With kGram they are the same matrix, and held once.
using StageA = FactorStage<kOrderA, kRows>;
using StageB = FactorStage<kOrderB, kColumns>;
constexpr u32 kOffsetB = kGram ? 0 : StageA::Layout::kBytes;
constexpr u32 kStageBytes = kOffsetB + StageB::Layout::kBytes;
