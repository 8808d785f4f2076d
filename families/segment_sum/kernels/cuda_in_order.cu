// A team of kTeam threads, one or a warp, totals one column of one segment. It takes a row for each
// thread at a time, and joins neighbours first. So elements keep their order, and nothing is padded
// with an identity, which an expression need not have.
//
// Args:  `packs` walks the columns of x and out.
// Needs: for a warp, an associative operator.
#include "families/common/kernels/carry.hpp"
#include "families/common/kernels/cuda_reduce_team.cuh"
#include "families/segment_sum/kernels/cuda_segments.cuh"

using given::kThreads, given::kTeam;  // of a block, and of a team

ACCY_KERNEL(kThreads, 1) {
  constexpr int kTeams = kThreads / kTeam;
  const int lane = threadIdx.x % kTeam;
  const Index columns = args.packs.count();
  for (Index item = Index(blockIdx.x) * kTeams + threadIdx.x / kTeam;
       item < args.segments * columns; item += Index(gridDim.x) * kTeams) {
    const Index number = columns == 1 ? item : item / columns;
    const Segment segment = Segment::at(args, number);
    const auto at = args.packs.at(item - number * columns);
    Carry<Partial> total{};
#pragma unroll 1
    for (Index first = segment.begin; first < segment.end; first += kTeam) {
      const Index row = lesser(first + lane, segment.end - 1);
      const Partial next = total_of_team<kTeam>(to_partial(args.x[at[0] + row * args.x_row]),
                                                clamped(segment.end - first, kTeam));
      total = first == segment.begin ? Carry<Partial>::of(next) : total.then(next).settled();
    }
    if (lane != 0) continue;
    args.out[number * args.out_row + at[1]] =
        cast<Out>(segment.result(from_partial<Acc>(total.value())));
    if (segment.bad) refuse_segment(args, number);
  }
}
