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
ACCY_RATE(sort_shared_row_factor, 1.1);           // where threads share a row
ACCY_RATE(sort_blending_comparator_cycles, 1.4);  // where others take 1
ACCY_RATE(sort_gather_l2_cycles, 1.5);  // for each element, by the cache that holds its row
ACCY_RATE(sort_gather_last_cache_cycles, 5);
ACCY_RATE(sort_gather_memory_cycles, 20);
ACCY_RATE(sort_lanes_row_cycles, 12);
ACCY_RATE(sort_lanes_pack_cycles, 4);  // for each vector of a row
ACCY_RATE(sort_lanes_value_cycles, 3);
ACCY_RATE(sort_lanes_transpose_cycles, 3);  // for each slot
ACCY_RATE(sort_quick_row_cycles, 80);
ACCY_RATE(sort_quick_pack_cycles, 10);       // for each vector
ACCY_RATE(sort_quick_partition_cycles, 6);   // for each vector and level
ACCY_RATE(sort_quick_leaf_cycles, 24);       // for each vector
ACCY_RATE(sort_quick_insertion_cycles, 20);  // for each key of a row shorter than a vector
ACCY_RATE(sort_quick_tie_cycles, 4);         // for each key whose code is cut short
ACCY_RATE(sort_radix_table_cycles, 600);     // for each row and digit
ACCY_RATE(sort_radix_key_cycles, 2);
ACCY_RATE(sort_radix_pass_cycles, 9);       // for each key and digit
ACCY_RATE(sort_radix_crowding_cycles, 12);  // for each floating key
ACCY_RATE(sort_radix_memory_cycles, 8);     // for each key of a row that leaves the caches
ACCY_RATE(sort_count_byte_cycles, 1.5);     // for each key of 1 byte
ACCY_RATE(sort_count_short_cycles, 3);      // and of 2
ACCY_RATE(sort_count_pattern_cycles, 8);    // for each counter
ACCY_RATE(sort_merge_level_cycles, 100);
ACCY_RATE(sort_merge_row_cycles, 50);  // in each level
ACCY_RATE(sort_merge_key_cycles, 16);

// Top-k.
ACCY_RATE(topk_row_cycles, 250);
ACCY_RATE(topk_vector_cycles, 2);  // for each vector of keys
ACCY_RATE(topk_group_cycles, 8);
ACCY_RATE(topk_survivor_cycles, 5);  // for each key that passes the threshold
ACCY_RATE(topk_rank_cycles, 8);      // for each pair of results, over the bytes of a vector
ACCY_RATE(topk_exposed, 0.1);
ACCY_RATE(topk_take_call_cycles, 60);
ACCY_RATE(topk_take_result_cycles, 4);

// Scan.
ACCY_RATE(scan_ops_per_cycle, 3);  // of vector instructions
ACCY_RATE(scan_block_float_ops_per_cycle, 1.7);
ACCY_RATE(scan_block_integer_ops_per_cycle, 2.5);
ACCY_RATE(scan_latency_cycles, 3);  // of an instruction that waits for the one before
ACCY_RATE(scan_general_row_cycles, 4);
ACCY_RATE(scan_run_cycles, 12);  // to start and end a contiguous run
ACCY_RATE(scan_streamed_run_cycles, 100);
ACCY_RATE(scan_ragged_run_cycles, 300);  // streamed, and not whole cache lines
ACCY_RATE(scan_chunk_cycles, 600);
ACCY_RATE(scan_chunks_call_cycles, 6000);
ACCY_RATE(scan_chunks_reread_factor, 1.4);  // on the traffic, for reading each chunk twice
ACCY_RATE(scan_chunks_overlapped_factor, 1.15);
ACCY_RATE(scan_chunks_spilled_factor, 1.5);
ACCY_RATE(scan_band_plane_cycles, 20);
ACCY_RATE(scan_band_reload_cycles, 8);  // for each line whose totals leave the registers
ACCY_RATE(scan_band_reread_factor, 1.3);
ACCY_RATE(scan_band_cached_factor, 2.3);

// Reduce.
ACCY_RATE(reduce_load_cycles, 0.3);   // for each join
ACCY_RATE(reduce_op_cycles, 0.3);     // and each of its instructions
ACCY_RATE(reduce_shuffle_cycles, 2);  // for each join of vectors that must keep their order
ACCY_RATE(reduce_vector_run_cycles, 6);
ACCY_RATE(reduce_scalar_run_cycles, 4);
ACCY_RATE(reduce_scalar_cycles, 0.6);  // for each element, beside its join
ACCY_RATE(reduce_walk_cycles, 30);     // for each total of several runs
ACCY_RATE(reduce_general_factor, 1.05);
ACCY_RATE(reduce_strip_cycles, 20);
ACCY_RATE(reduce_strip_run_cycles, 15);
ACCY_RATE(reduce_strip_row_cycles, 2);
ACCY_RATE(reduce_strip_vector_cycles, 0.2);

// Segment sum.
ACCY_RATE(segment_run_cycles, 20);    // for each sum
ACCY_RATE(segment_strip_cycles, 50);  // for each segment of a strip
ACCY_RATE(segment_general_factor, 1.05);

}  // namespace accy::rates
