// A ring of stages between the warps that load and those that multiply.
//
// Each slot has two mbarriers. `full` completes a phase when the slot's data has landed, and
// `empty` when every consumer warp has read it. Each thread keeps its own place in the ring, and
// the parity of the laps that it has made.
#pragma once

#include "families/matmul/kernels/cuda/shared_layout.cuh"

using given::kStages;  // in shared memory at once

class Ring {
 public:
  static constexpr u32 kBarrierBytes = 8;

  // The offsets of kStages stages, and of twice as many barriers.
  ACCY_FN Ring(u32 stages, u32 barriers) : stages_(stages), barriers_(shared_address(barriers)) {}

  // By one thread, ahead of a barrier of the block.
  ACCY_FN void initialize(u32 producers, u32 consumer_warps) const {
#pragma unroll
    for (int i = 0; i < 2 * kStages; ++i) {
      asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(barriers_ + i * kBarrierBytes),
                   "r"(i < kStages ? producers : consumer_warps)
                   : "memory");
    }
  }

  ACCY_FN u32 slot() const { return slot_; }
  ACCY_FN u32 stage() const { return stages_ + slot_ * kStageBytes; }
  ACCY_FN u32 full() const { return barriers_ + slot_ * kBarrierBytes; }
  ACCY_FN u32 empty() const { return full() + kStages * kBarrierBytes; }

  ACCY_FN void wait_until_full() const { wait(full(), parity_); }
  // A new barrier counts as past a phase of parity 1, so the first lap does not wait.
  ACCY_FN void wait_until_empty() const { wait(empty(), parity_ ^ 1); }

  // By each consumer warp, once all its lanes are done with the stage.
  ACCY_FN void release() const {
    asm volatile(
        "{ .reg .pred first; .reg .b64 state; setp.eq.u32 first, %1, 0;\n"
        "@first mbarrier.arrive.shared.b64 state, [%0];\n}" ::"r"(empty()),
        "r"(threadIdx.x % kWarp)
        : "memory");
  }

  ACCY_FN void advance() {
    if (++slot_ < kStages) return;
    slot_ = 0;
    parity_ ^= 1;
  }

 private:
#if __CUDA_ARCH__ >= 900
#define ACCY_POLL "try_wait"
#else
#define ACCY_POLL "test_wait"
#endif
  ACCY_FN static void wait(u32 barrier, u32 parity) {
    u32 passed;
    do {
      asm volatile("{ .reg .pred passed;\nmbarrier." ACCY_POLL
                   ".parity.shared.b64 passed, [%1], %2;\n"
                   "selp.u32 %0, 1, 0, passed; }"
                   : "=r"(passed)
                   : "r"(barrier), "r"(parity)
                   : "memory");
    } while (passed == 0);
  }
#undef ACCY_POLL

  u32 stages_;
  u32 barriers_;
  u32 slot_ = 0;
  u32 parity_ = 0;
};
