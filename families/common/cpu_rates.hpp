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

// Gather.

// Compact.

// Matmul and syrk.

// Einsum.

// Sort.

// Top-k.

// Scan.

// Reduce.

// Segment sum.

}  // namespace accy::rates
