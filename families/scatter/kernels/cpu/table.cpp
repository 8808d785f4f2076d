// Totals the values of each plane in a private table, with a cell for each element of out, and then
// joins the tables to out. The list is cut into `parts`, each with its own table, which are joined
// in order. Since the tables are private, the indices are checked as they are used, in one pass.
//
// Invariant: a cell that no value reached is blank, and its element of out is not written.
// Needs:     an associative operator with an identity; `table_bytes` of `tables` for each part of
//   each plane.
// Args:      `prefetches` says that a table is too large for the nearer caches.
// Limits:    the time grows with the size of out, as well as with the list.
#include "families/scatter/kernels/cpu/cells.hpp"

ACCY_FN Table table_of(const Args& args, Index plane, Index part) {
  return {args, args.tables + (plane * args.parts + part) * args.table_bytes};
}

// Adds the Group rows from i on, and says whether their indices were valid.
template <int Group>
ACCY_FN bool add_rows(const Args& args, const In* values, Table table, Index i) {
  Index keys[Group];
#pragma unroll
  for (int j = 0; j < Group; ++j) {
    keys[j] = args.indices[i + j];
    if (u64(keys[j]) >= u64(args.keys)) [[unlikely]] {
      keys[j] = op::add(keys[j], args.keys);
      if (u64(keys[j]) >= u64(args.keys)) return false;
    }
  }
#pragma unroll
  for (int j = 0; j < Group; ++j) table.add(keys[j], values + (i + j) * args.value_step);
  return true;
}

ACCY_FN bool fill_table(const Args& args, const In* values, Table table, Index part) {
  table.clear();
  const Index share = ceil_div(args.count, args.parts);
  const Index end = lesser((part + 1) * share, args.count);
  Index i = part * share;
#pragma nounroll
  for (; i + kGroup + kRowsAhead <= end; i += kGroup) {
    if (args.prefetches) {
      prefetch_list<true>(args, values, i);
#pragma unroll
      for (int j = 0; j < kGroup; ++j) table.prefetch(args.indices[i + j + kRowsAhead]);
    } else {
      prefetch_list(args, values, i);
    }
    if (!add_rows<kGroup>(args, values, table, i)) return false;
  }
#pragma nounroll
  for (; i < end; ++i) {
    if (!add_rows<1>(args, values, table, i)) return false;
  }
  return true;
}

ACCY_FN void join_cells(const Args& args, Index plane, Index key, Index column, Out& element) {
  Total cell = table_of(args, plane, 0).at(key, column);
#pragma clang loop vectorize(disable) unroll(disable)
  for (Index part = 1; part < args.parts; ++part)
    cell.add(table_of(args, plane, part).at(key, column));
  const Total nothing = Total::of(blank<Acc>());
  if (__builtin_memcmp(&cell, &nothing, sizeof(Total)) == 0) return;
  Total total = Total::of(cast<Acc>(element));
  total.add(cell);
  element = cast<Out>(total.value());
}

ACCY_KERNEL() {
  bool valid = true;
  const auto fill = [&](const Args& args, const auto& plane, Index number, Index part) {
    if (fill_table(args, args.values + plane[0], table_of(args, number, part), part)) return;
    __atomic_store_n(&valid, false, __ATOMIC_RELAXED);
  };
  const auto join = [](const Args& args, const auto& plane, Index number, Index part) {
    const Index share = ceil_div(args.keys, args.parts);
#pragma clang loop vectorize(disable) unroll(disable)
    for (Index key = part * share; key < lesser((part + 1) * share, args.keys); ++key) {
      Out* const row = args.out + plane[1] + key * args.out_step;
#pragma clang loop vectorize(disable) unroll(disable)
      for (Index column = 0; column < (kRows ? args.columns : 1); ++column) {
        join_cells(args, number, key, column, row[column * args.out_column]);
      }
    }
  };
  for_each_part(args, host, args.parts, fill);
  if (!valid && refuses_indices(args, host)) return;
  for_each_part(args, host, args.parts, join);
}
