// Reductions with a row in each lane, for rows that are short or that cross memory. A block is a
// strip of such vectors, and a pass goes down it in bands of kBand positions. So memory is read in
// a few long runs, and a vector's totals, with all that follows from them alone, serve a whole
// band.
//
// A band's total joins a Carry, which is settled every kChain bands.
//
// Needs a plane of at least kWidth rows. Its last vector may overlap the one before, even in
// another block, and does not store those lanes.
#include "families/copy/kernels/cpu/blocks.hpp"

constexpr Index kBand = 8;

struct Block : Place, Slots<Vec<f32, kWidth>> {
  ACCY_FN Index slots() const { return ceil_div(rows, kWidth); }
  ACCY_FN Index first_row(Index slot) const { return lesser(slot * kWidth, rows - kWidth); }
  ACCY_FN Line<kAcross, Known> line_at(Index slot, Index i, const Known& known) const {
    return {*this, first_row(slot), i, known, slot * args.kept_pitch + i * kWidth};
  }

  // The processor does not follow so many short runs by itself.
  template <class T>
  ACCY_FN static void prefetch(const T* lanes) {
#pragma unroll
    for (int at = 0; at < kWidth; at += kCacheLine / sizeof(T)) __builtin_prefetch(lanes + at);
  }
  template <class P>
  ACCY_FN void prefetch_next_band(Index slot, Index i, Index end) const {
    if (i + kBand >= end) return;
    for_each(typename P::Inputs{}, [&]<class In>(In) {
      if constexpr (In::kReading == Reading::forward && !In::kPosition) {
        prefetch(input<In>(first_row(slot), i + kBand));
      }
    });
    if (kOutContiguous && kSame<P, LastPass>) prefetch(out(first_row(slot), i + kBand));
  }

  template <class P>
  ACCY_FN void reduce(P /*pass*/, Index first, Index end, const Known* known, Known* made) const {
    using Record = Record<RunningOf, typename P::Totals>;
    constexpr typename P::Totals kMade;
    // Only the slots in use are set.
    union Strip {
      Strip() {}
      Record slots[kSlots];
    } strip;
#pragma nounroll
    for (Index band = first; band < end; band += kBand) {
      const Index band_end = lesser(band + kBand, end);
      const bool settles = (band_end - first) % (kChain * kBand) == 0;
#pragma nounroll
      for (Index slot = 0; slot < slots(); ++slot) {
        const Known totals = known[slot];
        Record terms;
#pragma clang loop vectorize(disable) unroll(disable)
        for (Index i = band; i < band_end; ++i) {
          prefetch_next_band<P>(slot, i, end);
          const auto line = line_at(slot, i, totals);
          for_each(kMade, [&]<class T>(T) {
            get<T>(terms).add(line.template value<typename T::Term, kWidth>(0));
          });
          line.template keep<kWidth>(typename P::Kepts{}, 0);
        }
        for_each(kMade, [&]<class T>(T) {
          RunningOf<T> total = get<T>(terms);
          if (band > first) {
            total = get<T>(strip.slots[slot]);
            total.add(get<T>(terms).value());
            if (settles) total.settle();
          }
          get<T>(strip.slots[slot]) = total;
          if (band_end == end) get<T>(made[slot]) = total.value();
        });
      }
    }
  }

  ACCY_FN void write(Index first, Index end, const Known* known) const {
#pragma nounroll
    for (Index band = first; band < end; band += kBand) {
#pragma nounroll
      for (Index slot = 0; slot < slots(); ++slot) {
        const Known totals = known[slot];
        const Index overlap = slot * kWidth - first_row(slot);
#pragma clang loop vectorize(disable) unroll(disable)
        for (Index i = band; i < lesser(band + kBand, end); ++i) {
          prefetch_next_band<LastPass>(slot, i, end);
          const auto results = line_at(slot, i, totals).at<kWidth>(0);
          if (kOutContiguous && overlap == 0) {
            store(out(first_row(slot), i), results);
          } else {
            scatter(out(first_row(slot), i), step(kOut, kAcross), results, overlap);
          }
        }
      }
    }
  }
};

ACCY_KERNEL() { map_blocks<Block>(host, args); }
