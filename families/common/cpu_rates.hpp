// Every fitted number of the CPU's cost models. Cycles are those of one core with 32-byte vectors,
// and the models scale them for other widths. Where arithmetic and memory traffic overlap, the
// `exposed` share is the part of the shorter that the longer does not hide.
//
// `tools/dev.sh fit` measures this machine, and rewrites the values and the line below.
// Fitted on: AMD Zen 3 (AVX2) and Zen 4 (AVX-512).
#pragma once

#include "families/common/rate.hpp"

namespace accy::rates {

// Any kernel that streams through memory.
ACCY_RATE(l2_bytes_per_cycle, 32);
ACCY_RATE(last_cache_bytes_per_cycle, 16);
ACCY_RATE(streaming_exposed, 0.2);

// Copy and map.
ACCY_RATE(copy_vector_cycles, 0.5);        // to load or store one
ACCY_RATE(copy_scalar_cycles, 0.75);       // the same for a lone element
ACCY_RATE(copy_strided_lane_cycles, 1.2);  // to put a strided input's element in a vector
ACCY_RATE(map_operator_cycles, 0.4);       // for each unit of an expression's cost
ACCY_RATE(copy_vector_row_cycles, 5);      // to start a row
ACCY_RATE(copy_scalar_row_cycles, 6);
ACCY_RATE(copy_streamed_row_cycles, 300);  // its ends are partial lines, which do not stream
// Where memory sets the time, the candidate that computes less is still a little ahead.
ACCY_RATE(copy_scalar_factor, 1.05);
ACCY_RATE(copy_stream_factor, 1.02);
ACCY_RATE(transpose_tile_cycles, 40);  // to start one
ACCY_RATE(transpose_vector_cycles, 1.5);
ACCY_RATE(transpose_buffered_vector_cycles, 2.5);
ACCY_RATE(transpose_element_cycles, 1.5);  // in a tile too small for vectors
ACCY_RATE(transpose_crowded_factor, 3);    // if a tile's lines share a few cache sets
ACCY_RATE(transpose_direct_factor, 1.1);   // on traffic, for runs of one line
// What starting a tile's run in memory costs, as so many more elements in it.
ACCY_RATE(transpose_buffered_start_elements, 12);
ACCY_RATE(transpose_staged_start_elements, 16);

// Gather.
ACCY_RATE(gather_row_cycles, 8);  // to start one
ACCY_RATE(gather_vector_cycles, 1);
ACCY_RATE(gather_element_cycles, 2.5);

// Compact.
ACCY_RATE(compact_element_cycles, 1.5);  // for a row of one element, kept or not
ACCY_RATE(compact_row_cycles, 6);        // for a longer one, without its elements
ACCY_RATE(compact_strided_row_cycles, 7);
ACCY_RATE(compact_strided_element_cycles, 1.5);

// Matmul and syrk.

// Einsum.

// Sort.

// Top-k.

// Scan.

// Reduce.

// Segment sum.

}  // namespace accy::rates
