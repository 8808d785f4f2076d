// How the kernels for weights lay out shared memory. Host code includes this too.
#pragma once

#ifdef __CUDA_ARCH__
#define ACCY_SHARED_FN ACCY_FN constexpr
#else
#define ACCY_SHARED_FN constexpr
#endif

namespace accy::matmul {

// The depth that is decoded at a time: the smallest block.
constexpr int kRunDepth = 32;
// What a lane copies at once, and what memory moves at once.
constexpr int kChunkBytes = 16;
constexpr int kSectorBytes = 32;

// Each pitch puts the lines that a warp reads together in different banks.

// From one column's window to the next, for stages of that many bytes: an odd count of chunks.
ACCY_SHARED_FN int window_pitch(int stage_bytes) {
  return (stage_bytes + 2 * kSectorBytes - 1) / kSectorBytes * kSectorBytes + kChunkBytes;
}
// From one row of activations to the next, in bytes.
ACCY_SHARED_FN int activation_pitch(int step_bytes) { return step_bytes + kSectorBytes; }
// From one row of finished sums to the next, in elements.
ACCY_SHARED_FN int sums_pitch(int columns) { return columns + 4; }

}  // namespace accy::matmul
