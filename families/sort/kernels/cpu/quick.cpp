// Sorts each row by packing it into words, running the vector quicksort, and unpacking. The words
// live in the output where its elements are as wide, else in the worker's row of scratch, which
// starts `args.scratch_pitch` elements after that of the worker before.
//
// Without kWholeCodes a word has room for only the leading bits of a code, counted from the row's
// least. Words that tie on those are packed again from their own, narrower range, and sorted again.
// Each round gains `args.code_bits` bits, so two rounds serve any row of up to 2^30 keys.
#pragma accy short_pipeline
#include "families/sort/kernels/cpu/quicksort.hpp"
#include "families/sort/kernels/cpu/tally.hpp"

using given::kLeastTallied;   // the shortest row on which counting is tried first
using given::kWordsInOutput;  // or else in `args.words`

struct CodeRange {
  Bits least = Order::kOnes;
  Bits greatest = 0;

  ACCY_FN void include(Bits code) {
    least = lesser(least, code);
    greatest = greater(greatest, code);
  }
};

struct LeaveAlone {
  ACCY_FN void operator()(const Word*, Index) const {}
};

struct RowSort {
  const Args& args;
  Team team;
  Row row;

  template <class Finish>
  void sort(Word* words, Index count, Finish finish) const {
    Quicksort<Finish>{team, args.length, finish}.sort(words, count, args.depth_limit);
  }
  void sort(Word* words, Index count) const { sort(words, count, LeaveAlone{}); }

  Packing packing_for(CodeRange range) const {
    const int dropped = bit_width(range.greatest - range.least) - int(args.code_bits);
    return {order_of(args), int(args.position_bits), range.least, greater(dropped, 0)};
  }

  CodeRange range_of_row(Order order) const {
    constexpr int kStep = kLanes<Bits>;
    Vec<Bits, kStep> least = Order::kOnes;
    Vec<Bits, kStep> greatest = Bits(0);
    for_each_vector<kStep>(0, args.length, [&]<int N>(Width<N>, Index i) {
      Vec<Bits, kStep> codes;
      if constexpr (N == 1) {
        codes = order.code(row.keys[i]);
      } else {
        codes = order.code(load<N>(row.keys + i));
      }
      least = __builtin_elementwise_min(least, codes);
      greatest = __builtin_elementwise_max(greatest, codes);
    });
    return {__builtin_reduce_min(least), __builtin_reduce_max(greatest)};
  }

  Packing first_packing() const {
    const Order order = order_of(args);
    if constexpr (kWholeCodes) {
      return {order, int(args.position_bits)};
    } else {
      return packing_for(range_of_row(order));
    }
  }

  // Finishes sorted words whose codes were cut short.
  void break_ties(Word* words, Index count) const {
    const auto tied = [&](Index a, Index b) {
      return (words[a] ^ words[b]) >> args.position_bits == 0;
    };
    // Parts start between ties, found before any word changes.
    const Team helpers = team.sized_for(count);
    Index starts[kMaxParts + 1] = {};
    for (Index part = 1; part <= helpers.parts; ++part) {
      Index start = greater(helpers.boundary(count, part), starts[part - 1]);
      while (start < count && tied(start - 1, start)) ++start;
      starts[part] = start;
    }
    team.host.parallel_for(helpers.parts, [&](Index part) {
      for (Index begin = starts[part], end; begin < starts[part + 1]; begin = end) {
        for (end = begin + 1; end < starts[part + 1] && tied(begin, end);) ++end;
        if (end - begin > 1) sort_again(words + begin, end - begin);
      }
    });
  }

  [[gnu::noinline]] void sort_again(Word* words, Index count) const {
    const Word mask = (Word(1) << args.position_bits) - 1;
    CodeRange range;
#pragma clang loop unroll(disable) vectorize(disable)
    for (Index i = 0; i < count; ++i) range.include(order_of(args).code(row.keys[words[i] & mask]));
    if (range.least == range.greatest) return;
    const Packing packing = packing_for(range);
#pragma clang loop unroll(disable) vectorize(disable)
    for (Index i = 0; i < count; ++i) {
      const Word position = words[i] & mask;
      words[i] = packing.word<1>(row.keys[position], position)[0];
    }
    sort(words, count);
    if (packing.dropped_bits > 0) break_ties(words, count);
  }

  ACCY_FN void run(Index worker) const {
    const Index length = args.length;
    if (finish_if_monotonic(row, length, order_of(args), team)) return;
    Tally* const tallies = static_cast<Tally*>(args.tallies) + worker * (team.parts + 1);
    if (length >= kLeastTallied && sort_by_tally(row, length, order_of(args), team, tallies))
      return;
    Word* const words = !kWordsInOutput ? args.words + worker * args.scratch_pitch
                        : kIndices      ? reinterpret_cast<Word*>(row.values_out)
                                        : reinterpret_cast<Word*>(row.keys_out);
    auto* const spare = static_cast<Packing::Spare*>(args.spare) + worker * args.scratch_pitch;

    const Packing packing = first_packing();
    team.divide(length, [&](Index, Index begin, Index end) {
      for_each_vector<kWordLanes>(begin, end, [=, keys = row.keys]<int N>(Width<N>, Index i) {
        packing.pack<N>(keys, words, i);
      });
    });
    const auto unpack = [&](Index, Index begin, Index end) {
      for_each_vector<kWordLanes>(begin, end, [=, to = row]<int N>(Width<N>, Index i) {
        packing.unpack<N>(to, words, spare, i);
      });
    };
    if constexpr (kWholeCodes && !kValues) {
      return sort(words, length, [&](const Word* range, Index count) {
        unpack(0, range - words, range - words + count);
      });
    }
    sort(words, length);
    if (!kWholeCodes && packing.dropped_bits > 0) break_ties(words, length);
    if constexpr (kValues) {
      team.divide(length, [&](Index, Index begin, Index end) {
        packing.gather(row, words, spare, begin, end);
      });
    }
    team.divide(length, unpack);
  }
};

ACCY_KERNEL() {
  for_each_row(args, host, [&](const Row& row, Index worker) {
    RowSort{args, {host, args.parts}, row}.run(worker);
  });
}
