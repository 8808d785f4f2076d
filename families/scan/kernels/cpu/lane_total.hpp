// The total of a chunk whose elements commute, taken a step at a time beside other work.
#pragma once

#include "families/scan/kernels/cpu/block.hpp"

struct LaneTotal {
  static constexpr int kStep = 4 * kWidth;

  const In* next = nullptr;
  Index left = 0;
  Carry<Vector> sums{};

  ACCY_FN Vector take() {
    const In* const x = next;
    next += kStep;
    left -= kStep;
#pragma unroll
    for (int i = 0; i < kStep; i += kCacheLine / sizeof(In)) {
      __builtin_prefetch(x + i + 2048 / sizeof(In), 0, 2);
    }
    return combine(
        combine(load_as<Acc, kWidth>(x), load_as<Acc, kWidth>(x + kWidth)),
        combine(load_as<Acc, kWidth>(x + 2 * kWidth), load_as<Acc, kWidth>(x + 3 * kWidth)));
  }

  // `count` positions from the one at `x`; a multiple of kStep.
  ACCY_FN void start(const In* x, Index count) {
    next = kDirection < 0 ? x - (count - 1) : x;
    left = count;
    sums = Carry<Vector>::of(take());
  }
  ACCY_FN bool step() {
    if (left == 0) return false;
    sums = sums.then(take());
    if (kFloatSum && left % (kChain * kStep) == 0) [[unlikely]]
      sums = sums.settled();
    return true;
  }
  ACCY_FN Acc finish() {
#pragma nounroll
    while (step()) continue;
    return scan_lanes<kWidth>(Runs{sums.value(), 0}).value[kWidth - 1];
  }
};
