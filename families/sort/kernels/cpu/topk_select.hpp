// What follows a threshold: the keys that pass it are listed, ordered and written.
//
// A worker has `args.pitch` entries of `args.codes` and `args.places`: those of the groups, and
// from `args.first_survivor` those of the keys that pass. `args.enough`, a little over k, may be
// left where k groups are wanted, and `args.most` where k keys are. With `args.ranks` the results
// are written in order, by way of a worker's two rows of `args.words`; else in the order of their
// indices.
#pragma once

#include "families/sort/kernels/cpu/quicksort.hpp"
#include "families/sort/kernels/cpu/topk_shortlist.hpp"

using given::kMostRanked;  // the most entries that are ordered by counting
using given::kUnit;        // the keys that are looked at in one step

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

  // The rest of the row.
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

// Orders a shortlist by sorting 32-bit words, each the leading bits of a code above the number of
// its entry. Codes count from the least, so few words tie on those bits. Any that do are packed
// again from their own, narrower range.
struct EntrySort {
  const Code* codes;
  Word* spare;
  int number_bits;

  ACCY_FN Index number_of(Word word) const { return word & ((1 << number_bits) - 1); }

  // Leaves the first `wanted` of that many entries in `words`.
  ACCY_FN void sort(Word* words, Index count, Index wanted) const {
    using Codes = Vec<Code, kWordLanes>;
    const auto codes_at = [&](Index i) { return load<kWordLanes>(codes + i); };
    const auto numbers_at = [](Index i) { return lane_numbers<Word, kWordLanes>() + Word(i); };
    Codes least = codes[0];
    Codes greatest = least;
#pragma nounroll
    for (Index i = 0; i < count; i += kWordLanes) {
      const Codes next = select(numbers_at(i) < Word(count), codes_at(i), least);
      least = __builtin_elementwise_min(least, next);
      greatest = __builtin_elementwise_max(greatest, next);
    }
    const Code base = __builtin_reduce_min(least);
    const int dropped = dropped_bits(__builtin_reduce_max(greatest) - base);
#pragma nounroll
    for (Index i = 0; i < count; i += kWordLanes) {
      const Words next = word(resized<u32>((codes_at(i) - base) >> Code(dropped)), numbers_at(i));
      store(words + i, numbers_at(i) < Word(count) ? next : Words(kPadding));
    }
    // Whole vectors, so that each load meets one of those stores.
    sort_words(words, round_up(count, kWordLanes));
    if (dropped > 0) break_ties(words, count, wanted);
  }

 private:
  ACCY_FN int dropped_bits(Code range) const {
    return greater(bit_width(range) + number_bits - 32, 0);
  }
  template <class Bits32, class W>
  ACCY_FN W word(Bits32 leading, W number) const {
    return W(leading << u32(number_bits) ^ 1U << 31) | number;
  }
  ACCY_FN void sort_words(Word* words, Index count) const {
    sort_cached(words, spare, words, count, 2 * bit_width(count));
  }

  [[gnu::noinline]] void break_ties(Word* words, Index count, Index wanted) const {
    const auto tied = [&](Word a, Word b) { return (a ^ b) >> number_bits == 0; };
    for (Index begin = 0, end; begin < lesser(wanted, count - 1); begin = end) {
      const u64 ties =
          mask_of((load<8>(words + begin) ^ load<8>(words + begin + 1)) >> number_bits == 0);
      end = begin + 8;
      if (ties == 0) continue;
      begin += __builtin_ctzll(ties);
#pragma nounroll
      for (end = begin + 1; end < count && tied(words[begin], words[end]);) ++end;
      if (end - begin > 1) sort_again(words + begin, end - begin);
    }
  }

  [[gnu::noinline]] void sort_again(Word* words, Index count) const {
    Code least = ~Code(0);
    Code greatest = 0;
#pragma clang loop unroll(disable) vectorize(disable)
    for (Index i = 0; i < count; ++i) {
      least = lesser(least, codes[number_of(words[i])]);
      greatest = greater(greatest, codes[number_of(words[i])]);
    }
    if (least == greatest) return;
    const int dropped = dropped_bits(greatest - least);
#pragma clang loop unroll(disable) vectorize(disable)
    for (Index i = 0; i < count; ++i) {
      const Word number = number_of(words[i]);
      words[i] = word(u32((codes[number] - least) >> dropped), number);
    }
    sort_words(words, count);
    if (dropped > 0) break_ties(words, count, count);
  }
};

[[gnu::noinline]] inline void write_results(const Args& __restrict args, const Row row,
                                            Shortlist survivors, Index worker) {
  const auto write = [&](auto place_of) {
#pragma clang loop unroll(disable) vectorize(disable)
    for (Index i = 0; i < args.k; ++i) {
      const Place place = place_of(i);
      write_result(args, row, i, place, Value(place));
    }
  };
  if (survivors.count > args.most)
    survivors.trim(args.k, args.ranks ? greater<Index>(args.enough, kMostRanked) : args.k);
  if (!args.ranks) return write([&](Index i) { return survivors.places[i]; });
  if (survivors.count <= kMostRanked) {
    Place ranked[kMostRanked];
    survivors.rank(ranked);
    return write([&](Index i) { return ranked[i]; });
  }
  Word* const words = args.words + 2 * worker * args.word_pitch;
  const EntrySort sorter{survivors.codes, words + args.word_pitch, bit_width(survivors.count - 1)};
  sorter.sort(words, survivors.count, args.k);
  write([&](Index i) { return survivors.places[sorter.number_of(words[i])]; });
}

// FindSurvivors(args, host, keys, worker) lists a row's keys that pass its threshold.
template <auto FindSurvivors>
ACCY_FN void select_rows(const Args& args, const Host& host) {
  for_each_row(args, host, [&](const Row& row, Index worker) {
    write_results(args, row, FindSurvivors(args, host, row.keys, worker), worker);
  });
}
