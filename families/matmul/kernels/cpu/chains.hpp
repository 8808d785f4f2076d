// The totals of chains, in memory. Each has a low part, to which a few chains are added plainly,
// and a high part, to which the low one is then carried. Only the plain addition is frequent.
#pragma once

#include "families/matmul/kernels/cpu/output.hpp"

using given::kWidth;

constexpr int kChainsPerCarry = 16;

// `count` low parts, which are whole vectors, and then as many high ones.
struct Totals {
  Sum* lows;
  Index count;

  ACCY_FN void carry_all() const {
#pragma nounroll
    for (Index i = 0; i < count; i += kWidth) {
      Sums low = load<kWidth>(lows + i);
      Sums high = load<kWidth>(lows + count + i);
      carry(high, low);
      store(lows + i, low);
      store(lows + count + i, high);
    }
  }

  // Leaves the whole of each total in its low part.
  ACCY_FN void settle() const {
#pragma nounroll
    for (Index i = 0; i < count; i += kWidth) {
      store(lows + i, load<kWidth>(lows + i) + load<kWidth>(lows + count + i));
    }
  }
};
