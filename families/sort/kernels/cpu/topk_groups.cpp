// Selects by a threshold that one streaming pass finds, whatever the order of the keys.
//
// That pass notes the least code of each group of `args.group_keys` keys. Every result lies in one
// of the first k groups in the stable order of those codes, or in the row's tail, and is no greater
// than the k-th of them. So only those groups are read again, and few of their keys pass.
//
// With `args.ranks` the results are written in order; else in the order of their indices.
//
// A worker has `args.pitch` entries of `args.codes` and `args.places`: those of the groups, and
// from `args.first_survivor` those of the keys that pass. `args.enough`, a little over k, may be
// left where k are wanted.
#include "families/sort/kernels/cpu/topk_shortlist.hpp"

using given::kMostRanked;  // the greatest k with `args.ranks`
using given::kUnit;        // the keys that are looked at in one step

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

// Adds the keys whose codes are at most `limit` to a shortlist.
struct Filter {
  const Bits* keys;
  Order order;
  Bits limit;
  Shortlist survivors;

  ACCY_FN void take_eight(Eight<Bits> eight, Index first, u8 wanted = 0xff) {
    const Eight<Bits> codes = order.code(eight);
    survivors.add(__builtin_convertvector(codes, Eight<Code>), kFirstEight + Place(first),
                  mask_of(codes <= limit) & wanted);
  }

  ACCY_FN void take_units(Index begin, Index end) {
#pragma clang loop unroll(disable)
    for (; begin < end; begin += kUnit) {
      if constexpr (kUnit == 8) {
        take_eight(load<8>(keys + begin), begin);
      } else {
        u64 passing = mask_of(order.code(load<kUnit>(keys + begin)) <= limit);
        while (passing != 0) {
          const int first = __builtin_ctzll(passing) & ~7;
          take_eight(load<8>(keys + begin + first), begin + first);
          passing &= ~(u64(0xff) << first);
        }
      }
    }
  }

  // The row's last keys.
  ACCY_FN void take_tail(Index begin, Index length) {
#pragma clang loop unroll(disable)
    for (; begin + 8 <= length; begin += 8) take_eight(load<8>(keys + begin), begin);
    if (length >= 8) {
      take_eight(load<8>(keys + length - 8), length - 8, u8(0xff00 >> (length - begin)));
      return;
    }
#pragma clang loop unroll(disable) vectorize(disable)
    for (; begin < length; ++begin) take_eight(keys[begin], begin, 1);
  }
};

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

[[gnu::noinline]] inline void select_row(const Args& args, const Host& host, const Row& row,
                                         Index worker) {
  Shortlist survivors = find_survivors(args, host, row.keys, worker);
  // Ranking a few more is cheaper than ruling them out.
  const Index most = args.ranks ? greater<Index>(args.enough, 16) : args.k;
  if (survivors.count > most) survivors.trim(args.k, most);
  Place ranked[2 * kMostRanked];
  if (args.ranks) survivors.rank(ranked);
  const Place* const results = args.ranks ? ranked : survivors.places;
#pragma clang loop unroll(disable) vectorize(disable)
  for (Index i = 0; i < args.k; ++i) write_result(args, row, i, results[i], Value(results[i]));
}

ACCY_KERNEL() {
  const Index rows = args.rows.count();
  Index claimed = 0;
  host.parallel_for(args.workers, [&](Index worker) __attribute__((noinline)) {
    Index first;
    while ((first = __atomic_fetch_add(&claimed, args.batch, __ATOMIC_RELAXED)) < rows) {
      for (Index row = first; row < lesser(first + args.batch, rows); ++row) {
        select_row(args, host, row_at(args, row), worker);
      }
    }
  });
}
