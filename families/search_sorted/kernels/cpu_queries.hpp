// Hands the queries to a search in batches, so that it can overlap their waits for memory.
//
// A search only counts the codes below a target. To count the equal ones too, the target is the
// next code up. The highest code has none, and then every key counts.
//
// Args: `rows`, then `lines`, then `line` step through sorted, x and out. A row has `length` keys.
#pragma once

#include "families/common/kernels/cursor.hpp"
#include "families/search_sorted/kernels/codes.hpp"

using given::In, given::Out, given::Sorted;

constexpr int kBatch = 64;

struct Batch {
  Index row;           // its number
  const Sorted* keys;  // its first element
  int size;            // of the targets, those that are queries
  Code targets[kBatch];
  Index found[kBatch];
};

// Calls visit(i, its offset in x, that in out), in vectors if both are contiguous.
template <class Visit>
ACCY_FN void for_batch(int size, Index x_step, Index out_step, Visit visit) {
  if (x_step == 1 && out_step == 1 && size == kBatch) {
#pragma clang loop interleave(disable) unroll(disable)
    for (int i = 0; i < kBatch; ++i) visit(i, i, i);
  } else {
#pragma clang loop vectorize(disable) unroll(disable)
    for (int i = 0; i < size; ++i) visit(i, i * x_step, i * out_step);
  }
}

template <class Search>
ACCY_FN void search_batch(const Args& args, Batch& batch, const In* x, Out* __restrict out,
                          Search search) {
  const Index x_step = args.line.strides[1][0];
  const Index out_step = args.line.strides[2][0];
  const Code right = Code(args.right);
  const Index length = args.length;
  const int size = batch.size;
  for_batch(size, x_step, out_step, [&](int i, Index in_x, Index /*in_out*/) {
    batch.targets[i] = op::add(code_of(x[in_x]), right);
  });
  // A search leaves memory idle, so the next batch's lines are asked for first.
  for (int i = kBatch; i < 2 * kBatch; i += 8) {
    __builtin_prefetch(x + i * x_step);
    __builtin_prefetch(out + i * out_step, 1);
  }
  search(batch);
  for_batch(size, x_step, out_step, [&](int i, Index in_x, Index in_out) {
    const bool wrapped = (right != 0) & (batch.targets[i] == kLowest<Code>);
    out[in_out] = Out(place_of(x[in_x], wrapped ? length : batch.found[i], length));
  });
}

// Calls prepare(row, its first key, part, parts) for the parts of each row, in `tasks` tasks.
template <class Prepare>
ACCY_FN void prepare_rows(const Args& args, const Host& host, Prepare prepare) {
  const Index rows = args.rows.count();
  const Index parts = ceil_div(args.tasks, rows);
  const Index share = ceil_div(rows * parts, args.tasks);
  host.parallel_for(args.tasks, [&](Index task) {
    for (Index i = task * share; i < lesser(rows * parts, (task + 1) * share); ++i) {
      prepare(i / parts, args.sorted + args.rows.at(i / parts)[0], i % parts, parts);
    }
  });
}

// search(batch) sets each of `found`. Each task takes an equal range of the queries.
template <class Search>
ACCY_FN void search_all(const Args& args, const Host& host, Search search) {
  const Index width = args.line.sizes[0];
  const Index lines = args.lines.count();
  const Index count = args.rows.count() * lines * width;
  const Index share = round_up(ceil_div(count, args.tasks), kBatch);
  host.parallel_for(ceil_div(count, share), [&](Index task) {
    const Index begin = task * share;
    Index column = begin % width;
    Index line_number = begin / width % lines;
    Batch batch{};
    batch.row = begin / width / lines;
    Cursor row(args.rows, batch.row);
    Cursor line(args.lines, line_number);
    for (Index left = lesser(share, count - begin); left > 0; left -= batch.size) {
      batch.keys = args.sorted + row[0];
      batch.size = int(lesser<Index>(lesser(left, width - column), kBatch));
      const auto at = args.line.at(column);
      search_batch(args, batch, args.x + row[1] + line[1] + at[1],
                   args.out + row[2] + line[2] + at[2], search);
      if ((column += batch.size) < width) continue;
      column = 0;
      line.next();
      if (++line_number < lines) continue;
      line_number = 0;
      row.next();
      ++batch.row;
    }
  });
}
