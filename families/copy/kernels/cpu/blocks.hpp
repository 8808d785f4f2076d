// What the CPU's kernels for reductions share. They differ in how they lay lanes over a block: some
// neighbouring rows, which go through each pass together.
//
// A task takes whole blocks through all the passes, so that only the first reads memory. With
// kSplit, rows are cut into parts instead, and each pass ends before the next begins.
//
// Out is written by the last pass alone, and only where that has read, so it may be any input.
//
// Args: `plane` has the innermost axis of the rows, and then the row's own. `blocks` walks to each
// block. Both, and `data`, have an entry for each input and then for out, and `blocks` one more:
// the block's first row within the plane.
#pragma once

#include "families/common/kernels/cpu_row.hpp"
#include "families/copy/kernels/passes.hpp"

using given::Inputs, given::Totals;    // Lists of them all
using given::kOut;                     // out's entry, which is the number of inputs
using given::kOutContiguous;           // in the direction of the lanes
using given::kSlots;                   // the most vectors of totals that a block has
using given::kSplit;                   // whether rows are cut into parts
using given::kStackBytes;              // for kept values, unless they have a workspace
using given::kStream;                  // whether stores bypass the caches
using given::kUniform;                 // whether out has one element for each row
using given::kWidth;                   // the lanes of a vector
using given::Out, given::Result;       // out's type and formula
using given::Passes, given::LastPass;  // a List of those before the last, and that one

constexpr int kAcross = 0;
constexpr int kAlong = 1;

// A block's totals are in slots, each of one row or of a vector of rows. V is a scalar or a vector
// to match.
template <class V>
struct Slots {
  template <class T>
  using Lanes = Like<typename T::Value, V>;
  template <class T>
  using RunningOf = Running<T, Lanes<T>>;
  using Known = Record<Lanes, Totals>;
};

// Where a block lies.
struct Place {
  ACCY_FN Index step(int tensor, int axis) const { return args.plane.strides[tensor][axis]; }
  ACCY_FN Index offset(int tensor, Index row, Index i) const {
    return starts[tensor] + row * step(tensor, kAcross) + i * step(tensor, kAlong);
  }
  template <class In>
  ACCY_FN auto input(Index row, Index i) const {
    return In::in(args.data) + offset(In::kNumber, row, i);
  }
  ACCY_FN Raw<Out>* out(Index row, Index i) const {
    return static_cast<Raw<Out>*>(args.data[kOut]) + offset(kOut, row, i);
  }
  ACCY_FN Index length() const { return args.plane.sizes[kAlong]; }

  const Args& args;
  Index starts[kOut + 1];
  Index rows;
  u8* kept;
};

// The elements from one of a block on, in the direction of the lanes.
template <int Direction, class Known, class = Inputs>
class Line;
template <int Direction, class Known, class... In>
class Line<Direction, Known, List<In...>> : Reader<In>... {
 public:
  // Its kept values start at `kept_at` in their arrays.
  ACCY_FN Line(const Place& place, [[maybe_unused]] Index row, [[maybe_unused]] Index i,
               const Known& totals, Index kept_at)
      : Reader<In>(place.input<In>(row, i), place.step(In::kNumber, Direction))...,
        place_(place),
        totals_(totals),
        kept_at_(kept_at) {}

  template <class F, int N>
  ACCY_FN auto value(Index i) const {
    return evaluate<F, VecOf<typename F::Value, N>>(typename F::Variables{}, *this, i);
  }
  // Of out.
  template <int N>
  ACCY_FN VecOf<Raw<Out>, N> at(Index i) const {
    return casts::between<Out, typename Result::Value>(value<Result, N>(i));
  }
  // After the pass's other formulas, since a store could keep them from sharing its loads.
  template <int N, class... K>
  ACCY_FN void keep(List<K...> /*kepts*/, [[maybe_unused]] Index i) const {
    [&](auto... values) {
      (store(kept<K>() + i, values), ...);
    }(value<typename K::Source, N>(i)...);
  }

  template <class V, class Source>
  ACCY_FN auto read(Source /*input*/, Index i) const {
    return Reader<Source>::template at<LanesOf<V>::kCount>(i);
  }
  template <class V, int Number, class F>
  ACCY_FN auto read(Kept<Number, F> /*kept*/, Index i) const {
    return load<LanesOf<V>::kCount>(kept<Kept<Number, F>>() + i);
  }
  // The compiler takes this out of loops, with all else that a row shares.
  template <class V, int Number, Reduction How, class F>
  ACCY_FN auto read(Total<Number, How, F> total, Index /*i*/) const {
    const auto lanes = total.finish(get<decltype(total)>(totals_), place_.length());
    return Like<typename F::Value, V>(lanes);
  }

 private:
  template <class K>
  ACCY_FN auto* kept() const {
    u8* const array = place_.kept + K::kNumber * place_.args.kept_bytes;
    return reinterpret_cast<typename K::Value*>(array) + kept_at_;
  }

  const Place& place_;
  const Known totals_;
  const Index kept_at_;
};

// Stores the lanes from `first` on, `step` apart.
template <class T, class V>
ACCY_FN void scatter(T* to, Index step, V lanes, Index first) {
  constexpr int N = LanesOf<V>::kCount;
  if (first == 0) {
#pragma unroll
    for (int lane = 0; lane < N; ++lane) to[lane * step] = lanes[lane];
    return;
  }
#pragma clang loop vectorize(disable) unroll(disable)
  for (Index lane = first; lane < N; ++lane) to[lane * step] = lanes[lane];
}

// Calls visit(block, item) for one task's items, where `parts` in a row have the same block.
template <class Block, class Visit>
ACCY_FN void for_each_item(const Args& shared, Index task, Index parts, u8* kept, Visit visit) {
  const Args args = shared;  // stores cannot alias a local
  const Index first = task * args.per_task;
  const Index end = lesser(first + args.per_task, args.blocks.count() * parts);
  Cursor cursor(shared.blocks, first / parts);
#pragma nounroll
  for (Index item = first; item < end; ++item) {
    const Index rows = lesser(args.block_rows, args.plane.sizes[kAcross] - cursor[kOut + 1]);
    Block block{{args, {}, rows, kept}, {}};
#pragma unroll
    for (int t = 0; t <= kOut; ++t) block.starts[t] = cursor[t];
    [[clang::always_inline]] visit(block, item);
    if ((item + 1) % parts == 0) cursor.next();
  }
  if constexpr (kStream) finish_streaming();
}

// A Block is a Place and a Slots, with
//
//   reduce(pass, first, end, known, made)  over those positions along the rows
//   write(first, end, known)
//
// where `known` and `made` are arrays of slots.
template <class Block>
ACCY_FN static void map_whole_rows(const Host& host, const Args& args) {
  host.parallel_for(args.tasks, [&args](Index task) {
    alignas(kCacheLine) u8 stack[kStackBytes];
    u8* const kept = args.task_bytes == 0 ? stack : args.workspace + task * args.task_bytes;
    for_each_item<Block>(args, task, 1, kept, [](const Block& block, Index /*item*/) {
      typename Block::Known totals[kSlots];
      for_each(Passes{}, [&](auto pass) { block.reduce(pass, 0, block.length(), totals, totals); });
      block.write(0, kUniform ? 1 : block.length(), totals);
    });
  });
}

// The workspace has args.slots for each part of each block. The parts' totals are joined in order,
// into the first's.
template <class Block>
ACCY_FN static void map_split_rows(const Host& host, const Args& args) {
  auto* const slots = reinterpret_cast<typename Block::Known*>(args.workspace);
  const auto for_each_part = [&](auto visit) {
    host.parallel_for(args.tasks, [&](Index task) {
      for_each_item<Block>(args, task, args.parts, nullptr, [&](const Block& block, Index item) {
        const Index part = item % args.parts;
        const Index end = part + 1 == args.parts ? block.length() : (part + 1) * args.span;
        [[clang::always_inline]] visit(block, part * args.span, end,
                                       slots + (item - part) * args.slots,
                                       slots + item * args.slots);
      });
    });
  };
  for_each(Passes{}, [&]<class P>(P pass) {
    for_each_part([&](const Block& block, Index first, Index end, auto* known, auto* made) {
      block.reduce(pass, first, end, known, made);
    });
    for_each(typename P::Totals{}, [&]<class T>(T) {
      for (Index slot = 0; slot < args.blocks.count() * args.slots; ++slot) {
        auto* const parts = slots + slot / args.slots * args.slots * args.parts + slot % args.slots;
        typename Block::template RunningOf<T> total;
#pragma nounroll
        for (Index part = 0; part < args.parts; ++part) {
          total.add(get<T>(parts[part * args.slots]));
          total.settle();
        }
        get<T>(parts[0]) = total.value();
      }
    });
  });
  for_each_part([](const Block& block, Index first, Index end, auto* known, auto* /*made*/) {
    if (!kUniform || first == 0) block.write(first, kUniform ? 1 : end, known);
  });
}

template <class Block>
ACCY_FN static void map_blocks(const Host& host, const Args& args) {
  if constexpr (kSplit) {
    map_split_rows<Block>(host, args);
  } else {
    map_whole_rows<Block>(host, args);
  }
}
