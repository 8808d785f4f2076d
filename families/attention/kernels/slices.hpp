// How a head's keys are cut, so that a few rows can keep a whole device busy. It follows from the
// head's length, as the kernel finds it.
//
// Args: there is a slice for each `slice_keys`, but no more than `most_slices`.
#pragma once

#include "families/attention/kernels/head.hpp"

// Keys from `first` up to `end`.
struct Keys {
  Index first;
  Index end;

  ACCY_FN Index count() const { return end - first; }
};

struct Slices {
#ifdef __CUDA_ARCH__
  static constexpr int kStep = 64;  // whole tiles
#else
  static constexpr int kStep = 16;  // whole vectors
#endif

  Index size;   // of each but the last
  Index count;  // at least 1

  ACCY_FN Slices(const Args& args, const Head& head) {
    const Index length = greater<Index>(head.length, 1);
    const Index wanted = lesser(args.most_slices, ceil_div(length, args.slice_keys));
    size = round_up(ceil_div(length, wanted), kStep);
    count = ceil_div(length, size);
  }

  // Those that are `visible`. If there are none, the count may be negative.
  ACCY_FN Keys keys_of(Index slice, Index visible) const {
    return {slice * size, lesser((slice + 1) * size, visible)};
  }
};
