// A level of the merge sort. Each task takes a stretch of its pieces.
#include "families/sort/kernels/merge.hpp"

ACCY_KERNEL() {
  const Index pieces = args.rows.count() * args.pieces_per_row;
  host.parallel_for(ceil_div(pieces, args.pieces_per_task), [&](Index task) {
    const Index end = lesser(pieces, (task + 1) * args.pieces_per_task);
    for (Index piece = task * args.pieces_per_task; piece < end; ++piece) merge_piece(args, piece);
  });
}
