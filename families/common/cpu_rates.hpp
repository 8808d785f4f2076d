// Every fitted number of the CPU's cost models. Cycles are those of one core with 32-byte vectors,
// and the models scale them for other widths. Where arithmetic and memory traffic overlap, the
// `exposed` share is the part of the shorter that the longer does not hide.
//
// `tools/dev.sh fit` measures this machine, and rewrites the values. It adds a line below, which
// holds for the rates that it changed.
// Fitted for matmul and syrk on AMD Zen 3 (AVX2) and Zen 4 (AVX-512); the rest roughly, on Zen 3.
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
ACCY_RATE(map_pass_cycles, 12);        // to start a pass over a row, and to join its lanes
ACCY_RATE(map_block_cycles, 40);       // to start a block of rows
ACCY_RATE(map_band_cycles, 8);         // to fetch and update a vector of totals, across rows
ACCY_RATE(decode_weight_cycles, 0.4);  // for a quantised weight, in vectors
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

// Matmul and syrk: terms that their algorithms share.
ACCY_RATE(i32_multiply_fmas, 1.5);  // the FMAs that take as long as a vector's multiply and add
ACCY_RATE(i64_multiply_fmas, 5);
ACCY_RATE(finish_row_cycles, 2.7);
ACCY_RATE(finish_vector_cycles, 0.91);
ACCY_RATE(finish_instruction_cycles, 0.5);  // of scaling and the epilogue, for each vector
ACCY_RATE(finish_element_cycles, 1);        // for each one that is read or written alone
ACCY_RATE(pack_call_cycles, 5.4);
ACCY_RATE(pack_copy_cycles, 2.2);       // for each vector
ACCY_RATE(pack_transpose_cycles, 2.9);  // in place of that
ACCY_RATE(pack_convert_cycles, 0.5);    // on top of either
ACCY_RATE(pack_line_cycles, 5);         // for a line that is packed an element at a time
ACCY_RATE(pack_element_cycles, 1.8);
ACCY_RATE(fetch_usable_l2_share, 0.9);  // of the cache, that a problem can stay in
ACCY_RATE(fetch_usable_last_cache_share, 0.25);
ACCY_RATE(fetch_beyond_l2_share, 0.22);      // of main memory's time, for bytes that do not
ACCY_RATE(fetch_beyond_caches_share, 0.28);  // on top of that
ACCY_RATE(partition_shared_line_ns, 40);     // for a cache line to go from one core to another
ACCY_RATE(unpacked_load_cycles, 0.096);      // that a load takes from the multiplies
ACCY_RATE(unpacked_exposed, 0.087);

// Matmul and syrk: `packed` and `triangular`.
ACCY_RATE(packed_block_cycles, 90);
ACCY_RATE(packed_sweep_cycles, 16);
ACCY_RATE(packed_tile_cycles, 45);
ACCY_RATE(packed_load_cycles, 0.072);  // that a load takes from the multiplies
ACCY_RATE(packed_edge_cycles, 1.7);    // for an element of b past its last whole vector
ACCY_RATE(packed_a_fetch_share, 1.2);  // of the time to fetch it, that is waited for
ACCY_RATE(packed_b_fetch_share, 0.5);
ACCY_RATE(packed_finish_factor, 1.6);  // on the shared term, for ragged tiles
ACCY_RATE(packed_exposed, 0.12);

// Matmul: `direct` and `exact`. A jump is a stride that defeats the prefetcher.
ACCY_RATE(direct_block_cycles, 25);
ACCY_RATE(direct_row_cycles, 0.78);
ACCY_RATE(direct_tile_cycles, 4.9);
ACCY_RATE(direct_register_cycles, 0.25);
ACCY_RATE(direct_straddle_cycles, 0.19);   // for each unaligned vector
ACCY_RATE(direct_first_miss_share, 0.32);  // of a cache, that is full when misses begin
ACCY_RATE(direct_all_miss_share, 1.2);     // more than that, when every line misses
ACCY_RATE(direct_l1_miss_cycles, 0.22);
ACCY_RATE(direct_l1_jump_cycles, 0.062);
ACCY_RATE(direct_l2_miss_cycles, 0.89);
ACCY_RATE(direct_l2_jump_cycles, 1.9);
ACCY_RATE(direct_a_line_waits, 3.2);  // for each line of a column-major a
ACCY_RATE(direct_b_line_waits, 0.63);
ACCY_RATE(direct_a_fetch_share, 0.4);  // of the time to fetch it, that is waited for
ACCY_RATE(direct_a_jump_share, 10);
ACCY_RATE(direct_b_fetch_share, 0.32);
ACCY_RATE(direct_b_jump_share, 0.35);
ACCY_RATE(exact_product_cycles, 5);
ACCY_RATE(exact_tile_cycles, 2);
ACCY_RATE(exact_register_cycles, 0.5);

// Matmul: `stream`.
ACCY_RATE(stream_block_cycles, 80);
ACCY_RATE(stream_pass_cycles, 32);
ACCY_RATE(stream_row_cycles, 4.9);       // in each pass
ACCY_RATE(stream_tile_cycles, 1.4);      // in each pass
ACCY_RATE(stream_l1_save_cycles, 0.25);  // to load and save a register of sums
ACCY_RATE(stream_l2_save_cycles, 0.35);
ACCY_RATE(stream_straddle_cycles, 0.055);  // for each unaligned vector
ACCY_RATE(stream_wide_straddle_cycles, 0.5);
ACCY_RATE(stream_restart_cycles, 45);  // for the prefetcher to find a new run, at most
ACCY_RATE(stream_restart_bytes, 20);   // that is paid in full if so many take a cycle to fetch
ACCY_RATE(stream_finish_tile_cycles, 60);
ACCY_RATE(stream_exposed, 0.32);

// Matmul: `dot` of one row.
ACCY_RATE(dot_block_cycles, 30);
ACCY_RATE(dot_tile_cycles, 5);
ACCY_RATE(dot_column_cycles, 4.1);
ACCY_RATE(dot_load_cycles, 0.49);
ACCY_RATE(dot_l2_step_cycles, 0.16);
ACCY_RATE(dot_l2_vector_cycles, 0.96);
ACCY_RATE(dot_strided_line_cycles, 2);
ACCY_RATE(dot_lone_fetch_share, 0.28);  // of the time to fetch b, that one stream waits for
ACCY_RATE(dot_exposed, 0.25);

// Matmul: quantised weights. A run is 32 of them in each lane.
ACCY_RATE(layer_fetch_share, 0.6);     // of main memory's time
ACCY_RATE(layer_startup_share, 0.65);  // of the time to wake threads
ACCY_RATE(weights_unpack_cycles, 10);  // for a run of 4-bit codes
ACCY_RATE(weights_vector_cycles, 5);   // to decode neighbours, but for their codes
ACCY_RATE(weights_block_cycles, 300);
ACCY_RATE(weights_tile_cycles, 40);
ACCY_RATE(weights_prepare_cycles, 35);  // for each digit of a run of a
ACCY_RATE(weights_exposed, 0.15);
ACCY_RATE(pack_weight_cycles, 1.5);      // for each vector
ACCY_RATE(in_place_weight_cycles, 1.6);  // the same in registers
ACCY_RATE(in_place_row_cycles, 0.52);    // for each row that it multiplies
ACCY_RATE(in_place_pieces_share, 0.64);  // of both, for one row that is not transposed
ACCY_RATE(digits_dot_cycles, 12.5);      // for a run and a digit
ACCY_RATE(digits_row_cycles, 0.5);       // for a run, with the sums in memory

// Matmul and syrk: `dot` of packed rows, and `gram`.
ACCY_RATE(dots_block_cycles, 110);
ACCY_RATE(dots_columns_cycles, 10);  // for each four, in each pass
ACCY_RATE(dots_tile_cycles, 12);
ACCY_RATE(dots_row_cycles, 4.1);  // to total its lanes
ACCY_RATE(dots_tail_cycles, 11);  // for a last step of less than a vector
ACCY_RATE(dots_load_cycles, 0.13);
ACCY_RATE(dots_l2_row_cycles, 0.15);  // for each vector of a row that is not in L1
ACCY_RATE(gram_l2_row_cycles, 0.03);
ACCY_RATE(dots_fetch_share, 0.48);    // of the time to fetch the rows, that is waited for
ACCY_RATE(dots_restart_bytes, 2300);  // that take as long to fetch as starting on a column
ACCY_RATE(dots_exposed, 0.1);
ACCY_RATE(dots_many_rows_exposed, 0.77);

// Matmul and syrk: `general`, and the sum of a split's slices.
ACCY_RATE(product_block_cycles, 20);
ACCY_RATE(product_vector_cycles, 4.3);
ACCY_RATE(product_step_cycles, 6);  // for each vector of c
ACCY_RATE(product_multiply_cycles, 1.5);
ACCY_RATE(product_slice_cycles, 1.7);  // for each vector of c
ACCY_RATE(product_exposed, 0.3);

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

// Scatter.
ACCY_RATE(scatter_element_cycles, 2);  // for a row of one element, beside its join
ACCY_RATE(scatter_row_cycles, 15);     // to start a longer one
ACCY_RATE(scatter_miss_cycles, 6);     // for a row that is not in the L2 cache
ACCY_RATE(scatter_owner_cycles, 3);    // to tell whether an index is a thread's own
ACCY_RATE(scatter_cell_cycles, 4);     // to clear one of a table, and to join it to out
ACCY_RATE(scatter_sort_call_cycles, 500);
ACCY_RATE(scatter_sort_key_cycles, 25);
ACCY_RATE(scatter_run_cycles, 8);  // for each row of the sorted list

// Search of sorted rows.
ACCY_RATE(search_query_cycles, 2);
ACCY_RATE(search_probe_cycles, 2);
ACCY_RATE(search_far_probe_cycles, 15);       // more, for one that misses the L2 cache
ACCY_RATE(search_crowded_probe_cycles, 4.5);  // more, if its level's keys share a cache set
ACCY_RATE(search_node_cycles, 3.5);

// Attention.
ACCY_RATE(attention_piece_cycles, 300);       // to start a block's slice
ACCY_RATE(attention_pack_vector_cycles, 2);   // to convert one of k or v
ACCY_RATE(attention_pack_element_cycles, 2);  // the same where they are not contiguous
ACCY_RATE(attention_weight_cycles, 7);        // for each vector of f32 scores
ACCY_RATE(attention_tile_multiply_cycles, 0.48);
ACCY_RATE(attention_tile_broadcast_cycles, 0.14);  // which a panel's vectors share
ACCY_RATE(attention_tile_rescore_cycles, 10);      // for each vector, beside the expression
ACCY_RATE(attention_tile_row_cycles, 8);           // for each vector of q or out
ACCY_RATE(attention_tile_finish_cycles, 40);       // to place a row and divide it by its total
ACCY_RATE(attention_row_finish_cycles, 110);
ACCY_RATE(attention_row_multiply_cycles, 0.5);
ACCY_RATE(attention_row_load_cycles, 0.4);  // of a vector of k or v, which a few rows share
ACCY_RATE(attention_row_fold_cycles, 1.5);  // for each dot product
ACCY_RATE(attention_row_start_cycles, 4);   // for each vector of q or out

}  // namespace accy::rates
