// Selects by a threshold that one streaming pass finds, whatever the order of the keys.
//
// That pass notes the least code of each group of `args.group_keys` keys. Every result lies in one
// of the first k groups in the stable order of those codes, or in the row's tail, and is no greater
// than the k-th of them. So only those groups are read again, and few of their keys pass.
#pragma accy short_pipeline
#include "families/sort/kernels/cpu/topk_select.hpp"

using given::kUnit;

// Hardware prefetchers stop at each page, and one stream alone does not keep memory busy.
constexpr int kStreams = kUnit > 8 ? 4 : 1;
constexpr int kBytesAhead = 1024;

// Notes the least codes of groups [begin, end).
[[gnu::noinline]] inline void find_group_minima(const Args& args, const Bits* keys,
                                                const Shortlist groups, Index begin, Index end) {
  constexpr int kStep = lesser(kUnit, kLanes<Bits>);
  const Order order = order_of(args);
  const Index group_keys = args.group_keys;
  // The streams may overlap a little.
  const Index apart = (end - begin) / kStreams;
  for (Index group = begin; group < end - (kStreams - 1) * apart; ++group) {
    Vec<Bits, kStep> least[kStreams];
#pragma unroll
    for (auto& each : least) each = Order::kOnes;
#pragma clang loop unroll(disable)
    for (Index unit = group * group_keys; unit < (group + 1) * group_keys; unit += kUnit) {
#pragma unroll
      for (int stream = 0; stream < kStreams; ++stream) {
        const Bits* const from = keys + unit + stream * apart * group_keys;
#pragma unroll
        for (int i = 0; i < kUnit; i += kStep) {
          if (i * sizeof(Bits) % 64 == 0) __builtin_prefetch(from + i + kBytesAhead / sizeof(Bits));
          least[stream] =
              __builtin_elementwise_min(least[stream], order.code(load<kStep>(from + i)));
        }
      }
    }
#pragma unroll
    for (int stream = 0; stream < kStreams; ++stream) {
      groups.codes[group + stream * apart] = __builtin_reduce_min(least[stream]);
      groups.places[group + stream * apart] = Place(group + stream * apart);
    }
  }
}

ACCY_FN Shortlist find_survivors(const Args& args, const Host& host, const Bits* keys,
                                 Index worker) {
  Shortlist groups{args.codes + worker * args.pitch, args.places + worker * args.pitch,
                   args.groups};
  Bits limit = Order::kOnes;
  if (groups.count > 0) {
    host.parallel_for(args.parts, [&](Index part) {
      find_group_minima(args, keys, groups, args.groups * part / args.parts,
                        args.groups * (part + 1) / args.parts);
    });
    limit = Bits(groups.trim(args.k, args.enough));
  }

  Filter filter{keys,
                order_of(args),
                limit,
                {groups.codes + args.first_survivor, groups.places + args.first_survivor}};
  const Index group_keys = args.group_keys;
#pragma clang loop unroll(disable)
  for (Index i = 0; i < groups.count; ++i) {
    filter.take_units(groups.places[i] * group_keys, (groups.places[i] + 1) * group_keys);
  }
  filter.take_tail(args.groups * group_keys, args.length);
  return filter.survivors;
}

ACCY_KERNEL() { select_rows<find_survivors>(args, host); }
