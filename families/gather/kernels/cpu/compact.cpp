// Tasks count the kept rows of their chunks, the caller scans the counts, and tasks then move their
// rows. Only the mask is read twice. It is contiguous.
//
// Nothing is written past a chunk's last kept row, which belongs to the next chunk or the user.
//
// Args: a task has `chunk` rows, which lie `x_row` and `out_row` elements apart. Within a row,
// `runs` walks x and out to each run of `columns` elements. `starts` is scratch, of tasks + 1.
#include "families/common/kernels/cpu_row.hpp"
#include "families/gather/kernels/mask.hpp"
#include "families/gather/kernels/row_layout.hpp"

using accy::gathering::RowLayout;
using given::Flag;  // the mask's type
using given::In, given::Out;
using given::kRowLayout;  // a RowLayout

constexpr int kFlags = kLanes<Flag>;

// 1 for each kept row.
ACCY_FN Vec<u8, kFlags> load_flags(const Flag* mask) { return load_as<boolean, kFlags>(mask); }

ACCY_FN Index count_kept(const Flag* mask, Index rows) {
  Index kept = 0;
  Index row = 0;
  while (row + kFlags <= rows) {
    // A lane of one byte counts up to 255.
    const Index end = lesser<Index>(rows, row + 255 * kFlags);
    Vec<u8, kFlags> counts = 0;
#pragma nounroll
    for (; row + kFlags <= end; row += kFlags) counts += load_flags(mask + row);
    kept += __builtin_reduce_add(convert<u16>(counts));
  }
#pragma clang loop vectorize(disable) unroll(disable)
  for (; row < rows; ++row) kept += is_kept(mask[row]);
  return kept;
}

// Calls put(row, place) for each row up to the last kept one, with the number of kept rows before
// it. So each place gets its kept row last, and no branch depends on a single flag.
template <class Put>
ACCY_FN void for_each_place(const Flag* mask, Index rows, Index kept, Put put) {
  Index row = 0;
  Index place = 0;
#pragma nounroll
  for (; place + kFlags <= kept; row += kFlags) {
    if (__builtin_reduce_or(load_flags(mask + row)) == 0) continue;
#pragma unroll 4
    for (int i = 0; i < kFlags; ++i) {
      put(row + i, place);
      place += is_kept(mask[row + i]);
    }
  }
#pragma clang loop vectorize(disable) unroll(disable)
  for (; place < kept && row < rows; ++row) {
    put(row, place);
    place += is_kept(mask[row]);
  }
}

template <RowLayout Layout>
ACCY_FN void move_kept(const Args& shared, Index first, Index rows, Index start, Index kept) {
  const Args args = shared;  // stores cannot alias a local
  const Flag* const mask = args.mask + first;
  const In* const x = args.x + first * args.x_row;
  Out* out = args.out + start * args.out_row;
  if constexpr (Layout == RowLayout::one_element) {
    for_each_place(mask, rows, kept, [&](Index row, Index place) {
      out[place * args.out_row] = cast<Out>(x[row * args.x_row]);
    });
  } else {
    constexpr Index kBlock = 512;
    const Index runs = args.runs.count();
    Cursor run(shared.runs, 0);
    for (Index block = 0; block < rows; block += kBlock) {
      const Index size = lesser(kBlock, rows - block);
      const Index count = count_kept(mask + block, size);
      u16 list[kBlock];
      for_each_place(mask + block, size, count,
                     [&](Index row, Index place) { list[place] = u16(row); });
#pragma nounroll
      for (Index i = 0; i < count; ++i, out += args.out_row) {
        const In* const row = x + (block + list[i]) * args.x_row;
#pragma nounroll
        for (Index r = 0; r < runs; ++r) {
          if constexpr (Layout == RowLayout::contiguous) {
            copy_row<false>(row + run[0], out + run[1], args.columns);
          } else {
            using Source = Input<0, In, Out, Reading::strided>;
            RowMapper<Out, Unchanged, 1, 1, false>::map_elements(
                reinterpret_cast<Raw<Out>*>(out + run[1]), args.out_column, args.columns,
                Reader<Source>(row + run[0], args.x_column));
          }
          if (runs > 1) run.next();
        }
      }
    }
  }
}

ACCY_KERNEL() {
  const auto rows_of = [&](Index task) {
    return greater<Index>(lesser(args.chunk, args.rows - task * args.chunk), 0);
  };
  Index* const starts = args.starts;
  host.parallel_for(args.tasks, [&](Index task) {
    starts[task + 1] = count_kept(args.mask + task * args.chunk, rows_of(task));
  });
  starts[0] = 0;
#pragma clang loop vectorize(disable) unroll(disable)
  for (Index task = 0; task < args.tasks; ++task) starts[task + 1] += starts[task];
  host.parallel_for(args.tasks, [&](Index task) {
    move_kept<kRowLayout>(args, task * args.chunk, rows_of(task), starts[task],
                          starts[task + 1] - starts[task]);
  });
  write_count(args, starts[args.tasks]);
}
