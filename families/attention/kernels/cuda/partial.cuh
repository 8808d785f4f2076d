// What a slice of its keys gives a row, kept in scratch memory until join.cu finishes the row.
//
// Args: `tallies` has a Tally for each row's each slice, and `partial_sums` the values summed with
// those weights.
#pragma once

#include "families/attention/kernels/cuda/place.cuh"
#include "families/attention/kernels/slices.hpp"

using given::Wide;  // of partial sums

struct alignas(16) Tally {
  f64 peak;   // the greatest score
  f64 total;  // of the weights, e^(score - peak)

  // What sums under this peak are to be multiplied by, under a higher one.
  ACCY_FN Wide share_under(f64 top) const { return weight_of(Wide(peak - top)); }
};

struct Partial {
  Tally* tally;
  Wide* sums;

  // `row` counts through all heads. Its next slices follow in memory.
  ACCY_FN Partial(const Args& args, Index row, Index slice)
      : tally(static_cast<Tally*>(args.tallies) + row * args.most_slices + slice),
        sums(args.partial_sums + (row * args.most_slices + slice) * extent(args, kFeature)) {}
};
