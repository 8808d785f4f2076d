// The segments that CUDA's kernels total. A bad one is refused, and gives 0.
//
// Args: x has `rows` rows. The offsets lie `offsets_step` apart. A segment needs `least_rows`.
#pragma once

using given::Acc;          // the type of totals
using given::empty_total;  // empty_total<V>(): that of no rows
using given::In, given::Offset, given::Out;

struct Segment {
  Index begin = 0;  // both 0 if it is empty or bad
  Index end = 0;
  bool bad = false;

  ACCY_FN static Segment at(const Args& args, Index segment) {
    const Index begin = args.offsets[segment * args.offsets_step];
    const Index end = args.offsets[(segment + 1) * args.offsets_step];
    const bool bad = begin < 0 || end < begin || end > args.rows || end - begin < args.least_rows;
    return bad || begin == end ? Segment{0, 0, bad} : Segment{begin, end, false};
  }

  // What to write, given the total of its rows.
  ACCY_FN Acc result(Acc total) const {
    return end != 0 ? total : bad ? Acc{} : empty_total<Acc>();
  }
};

// It reads the offsets again, so that they cost the totals no register.
ACCY_FN void refuse_segment(const Args& args, Index segment) {
  const Index begin = args.offsets[segment * args.offsets_step];
  const Index end = args.offsets[(segment + 1) * args.offsets_step];
  if (begin == end && u64(end) <= u64(args.rows)) {
    return args.host.refuse("segment {} is empty, but combine has no identity", segment);
  }
  args.host.refuse("offsets holds {} and {} for segment {}: no range of the {} rows of x", begin,
                   end, segment, args.rows);
}
