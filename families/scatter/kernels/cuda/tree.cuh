// A tree over the sorted list, so that no thread has to total a long run of one key alone. A block
// is kFanIn positions, or kFanIn blocks of the level below, and starts at a multiple of its span.
// Those that hold one key have a total. The grouping depends only on the indices.
//
// Args: `positions` leads from each of `sorted_keys` to its slice of values, which `slice` walks
// beside out's. `totals` has a slice for each whole block, a level after another.
#pragma once

#include "families/common/kernels/carry.hpp"
#include "families/scatter/kernels/cuda/indices.cuh"

using given::Acc;     // the type of totals
using given::kFanIn;  // a power of two

// One element of every slice.
struct Tree {
  const Args& args;
  Index element;
  Index in_values;  // its offset there

  ACCY_FN Acc& total_of_block(Index first, Index span) const {
    Index block = first / span;
#pragma unroll 1
    for (Index below = kFanIn; below < span; below *= kFanIn) block += args.count / below;
    return args.totals[block * args.slice.count() + element];
  }

  // A span of 1 is a single value.
  ACCY_FN Acc term(Index first, Index span) const {
    if (span > 1) return total_of_block(first, span);
    return cast<Acc>(args.values[Index(args.positions[first]) * args.value_step + in_values]);
  }

  ACCY_FN bool has_one_key(Index first, Index span) const {
    return first + span <= args.count &&
           args.sorted_keys[first] == args.sorted_keys[first + span - 1];
  }
};
