// Selects a large share of a row, by a threshold that takes no horizontal work to find.
//
// The row is seen as a table of `args.groups` columns, a few times k, and each column's least code
// is noted. No result is greater than the k-th of those, and a second pass finds that few other
// keys pass either. With no columns, every key passes.
#pragma accy short_pipeline
#include "families/sort/kernels/cpu/topk_select.hpp"

ACCY_FN Bits find_limit(const Args& args, const Bits* keys, const Shortlist columns) {
  const Order order = order_of(args);
  const Index width = columns.count;
  const auto codes_at = [&](Index i) { return resized<Code>(order.code(load<8>(keys + i))); };
#pragma nounroll
  for (Index i = 0; i < width; i += 8) store(columns.codes + i, codes_at(i));
#pragma nounroll
  for (Index first = width; first + 8 <= args.length; first += width) {
    const Index end = lesser(width, args.length - first - 7);
#pragma nounroll
    for (Index i = 0; i < end; i += 8) {
      store(columns.codes + i,
            __builtin_elementwise_min(load<8>(columns.codes + i), codes_at(first + i)));
    }
  }
  return Bits(columns.find_cut(args.k, args.enough).limit);
}

ACCY_FN Shortlist find_survivors(const Args& __restrict args, const Host&, const Bits* keys,
                                 Index worker) {
  const Shortlist columns{args.codes + worker * args.pitch, args.places + worker * args.pitch,
                          args.groups};
  Filter filter{keys,
                order_of(args),
                columns.count > 0 ? find_limit(args, keys, columns) : Order::kOnes,
                {columns.codes + args.first_survivor, columns.places + args.first_survivor}};
  filter.take_tail(0, args.length);
  return filter.survivors;
}

ACCY_KERNEL() { select_rows<find_survivors>(args, host); }
