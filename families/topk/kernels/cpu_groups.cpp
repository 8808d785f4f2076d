// Selects by a threshold that one streaming pass finds, whatever the order of the keys.
//
// That pass notes the least code of each group of `args.group_keys` keys. Every result lies in one
// of the first k groups in the stable order of those codes, or in the row's tail, and is no greater
// than the k-th of them. So only those groups are read again, and few of their keys pass.
//
// With `args.ranks` the results are written in order; else in the order of their indices.
#include "families/topk/kernels/cpu_shortlist.hpp"

ACCY_FN Bits least_code(const Bits* keys, Index count, Order order) {
  constexpr int kStep = lesser(kUnit, 2 * kLanes<Bits>);
  Vec<Bits, kStep> least = Order::kOnes;
#pragma clang loop unroll(disable)
  for (const Bits* const end = keys + count; keys != end; keys += kUnit) {
#pragma unroll
    for (int i = 0; i < kUnit; i += kStep) {
      least = __builtin_elementwise_min(least, order.code(load<kStep>(keys + i)));
    }
  }
  return __builtin_reduce_min(least);
}

[[gnu::noinline]] inline void survey(const Args& args, const Bits* keys, const Shortlist groups,
                                     Index begin, Index end) {
  const Order order = order_of(args);
  const Index group_keys = args.group_keys;
  for (Index group = begin; group < end; ++group) {
    groups.codes[group] = least_code(keys + group * group_keys, group_keys, order);
    groups.places[group] = Value(group);
  }
}

// Adds the keys of [begin, end) whose codes are at most `limit`.
ACCY_FN void filter(const Bits* keys, Index begin, Index end, Order order, Bits limit,
                    Shortlist& survivors) {
#pragma clang loop unroll(disable)
  for (; begin + kUnit <= end; begin += kUnit) {
    const auto passes = order.code(load<kUnit>(keys + begin)) <= limit;
    u64 mask = bit_cast<Unsigned<kUnit / 8>>(__builtin_convertvector(passes, Vec<bool, kUnit>));
#pragma clang loop unroll(disable)
    for (; mask != 0; mask &= mask - 1) {
      const Index position = begin + __builtin_ctzll(mask);
      survivors.add(order.code(keys[position]), position);
    }
  }
#pragma clang loop unroll(disable) vectorize(disable)
  for (; begin < end; ++begin) {
    const Bits code = order.code(keys[begin]);
    if (code <= limit) survivors.add(code, begin);
  }
}

ACCY_FN Shortlist find_survivors(const Args& args, const Host& host, const Bits* keys,
                                 Index worker) {
  Shortlist groups{args.codes + worker * args.pitch, args.places + worker * args.pitch,
                   args.groups};
  Bits limit = Order::kOnes;
  if (groups.count > 0) {
    const Index share = ceil_div(groups.count, args.parts);
    host.parallel_for(args.parts, [&](Index part) {
      survey(args, keys, groups, part * share, lesser((part + 1) * share, args.groups));
    });
    limit = Bits(groups.trim(args.k, args.enough));
  }

  Shortlist survivors{groups.codes + args.first_survivor, groups.places + args.first_survivor};
  const Order order = order_of(args);
#pragma clang loop unroll(disable)
  for (Index i = 0; i <= groups.count; ++i) {
    const bool is_tail = i == groups.count;
    const Index begin = (is_tail ? args.groups : Index(groups.places[i])) * args.group_keys;
    filter(keys, begin, is_tail ? args.length : begin + args.group_keys, order, limit, survivors);
  }
  return survivors;
}

[[gnu::noinline]] inline void select_row(const Args& args, const Host& host, const Row& row,
                                         Index worker) {
  Shortlist survivors = find_survivors(args, host, row.keys, worker);
  // Ranking a few more is cheaper than ruling them out.
  const Index most = args.ranks ? greater<Index>(args.enough + args.k / 4, 16) : args.k;
  if (survivors.count > most) survivors.trim(args.k, most);
  if (args.ranks) {
    survivors.rank([&](Index rank, Value index) {
      if (rank < args.k) write_result(args, row, rank, index, index);
    });
    return;
  }
#pragma clang loop unroll(disable) vectorize(disable)
  for (Index i = 0; i < args.k; ++i) {
    write_result(args, row, i, survivors.places[i], survivors.places[i]);
  }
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
