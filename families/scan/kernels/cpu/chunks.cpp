// Long rows, each shared among the threads in chunks.
//
// A floating sum's chunk starts from the totals of the earlier ones, which are taken lane by lane.
// So it can start a rounding error away from where the chunk before it ended. A level of its own
// (see run.hpp) would cost a third of the speed. Instead each seam, where two chunks meet, is
// mended at the end: the chunk's leading zeros repeat the result before them, and results that
// terms of 0 or more have left below that are raised to it. Neither moves a result by more than the
// error that it had.
#include "families/scan/kernels/cpu/chunks.hpp"
#include "families/scan/kernels/cpu/sweep.hpp"

using given::kSeamBytes;  // the room in `args.seams` for each chunk

// What mending needs to know of a chunk, whose input may be gone by then.
struct Seam {
  Index zeros;   // how many terms it starts with that are zeros
  Index rising;  // how many results may be raised
  Acc start;     // its total before the first term
  Acc finish;    // and after the last
};
static_assert(sizeof(Seam) <= kSeamBytes);

// Results are compared as they were written.
ACCY_FN Math<Out> as_written(Acc total) { return cast<Math<Out>>(cast<Out>(total)); }

// How many of a chunk's terms come before the first for which ends(vector) holds.
template <class Ends>
ACCY_FN Index count_leading(Chunk chunk, Ends ends) {
  Index at = chunk.first;
  const auto skip = [&]<int N> {
#pragma clang loop vectorize(disable) unroll(disable)
    for (; at + N <= chunk.end; at += N) {
      const In* const terms = chunk.row.x + at * kDirection - (kDirection < 0 ? N - 1 : 0);
      if (__builtin_reduce_or(ends(load_as<Acc, N>(terms))) != 0) break;
    }
  };
  skip.template operator()<kWidth>();
  skip.template operator()<1>();
  return at - chunk.first;
}

ACCY_FN Seam measure_seam(Chunk chunk, Acc start) {
  const Index zeros = count_leading(chunk, [](auto terms) { return terms != 0; });
  if constexpr (kSame<Out, Acc>) return {zeros, chunk.end - chunk.first, start, start};
  // A narrower result can equal the start though terms have lowered it by far more than an error.
  // But only a start that nearly rounds up can need raising.
  const bool close = as_written(start) != as_written(start * Acc(1.0001));
  return {zeros, close ? count_leading(chunk, [](auto terms) { return terms < 0; }) : 0, start,
          start};
}

template <class T>
ACCY_FN bool is_finite(T value) {
  return !kIsFloating<T> || value - value == 0;
}

struct RowPass {
  using Total = Run<Acc>;
  using Before = Carry<Acc>;
  static constexpr bool kByLanes = kCommutative && !kSegmented;

  // Terms that cancel their neighbours may still overflow a lane that gets all of one sign.
  ACCY_FN static bool accept(LaneTotal& lanes, Total& total) {
    total = {lanes.finish(), 0};
    return is_finite(total.value);
  }

  [[gnu::noinline]] static void total(const Args& args, Row row, Index first, Total& total) {
    if constexpr (kByLanes) {
      LaneTotal lanes;
      lanes.start(row.x + first * kDirection, args.chunk);
      if (accept(lanes, total)) return;
    }
    total = Sweep(args, row, first, nullptr).total(first + args.chunk);
  }

  ACCY_FN static Before seed() { return Before::of(identity<Acc>()); }

  ACCY_FN static void start(const Args& args, Before& before, Total total) {
    before = kSeedsRows ? seed() : Before::of(total.value);
    if constexpr (kSeedsRows) extend(args, before, total);
  }

  ACCY_FN static void extend(const Args&, Before& before, Total later) {
    before = join(before, later).settled();
  }

  // Totalling waits on memory and scanning on arithmetic, so each hides behind the other.
  ACCY_FN static bool write(const Args& args, Chunk chunk, Before& before, Index ahead,
                            Total* next_total) {
    const bool totalling = kByLanes && kGroup > 1 && next_total != nullptr;
    if (chunk.first == 0) before = seed();
    Seam& seam = static_cast<Seam*>(args.seams)[chunk.number];
    if constexpr (kFloatSum) seam = measure_seam(chunk, before.value());
    Sweep sweep(args, chunk.row, chunk.first, kSeedsRows || chunk.first > 0 ? &before : nullptr);
    if (totalling) sweep.beside.start(chunk.row.x + chunk.first * kDirection + ahead, args.chunk);
    sweep.write(chunk.end, ahead);
    if constexpr (kFloatSum) seam.finish = sweep.last_total();
    return totalling && accept(sweep.beside, *next_total);
  }
};

// `previous` is the inclusive result before the chunk. Returns that at its end.
ACCY_FN Math<Out> mend(Chunk chunk, Seam seam, Math<Out> previous) {
  const Math<Out> start = as_written(seam.start);
  const Math<Out> finish = as_written(seam.finish);
  if (!(start < previous || previous < start)) return finish;
  const auto needs_previous = [&](Index terms, Math<Out> result) {
    return terms <= seam.zeros || (terms <= seam.rising && start <= result && result < previous);
  };
  Index at = chunk.first;
#pragma nounroll
  for (; !kSegmented && at + kWidth <= chunk.first + seam.zeros; at += kWidth) {
    Out* const lowest = chunk.row.out + at * kDirection - (kDirection < 0 ? kWidth - 1 : 0);
    store_as(lowest, Vec<Math<Out>, kWidth>(previous));
  }
#pragma clang loop vectorize(disable) unroll(disable)
  for (; at < chunk.end; ++at) {
    Out& result = chunk.row.out[at * kDirection];
    if (kSegmented && chunk.row.heads[at * kDirection] != 0) return finish;
    if (!needs_previous(at - chunk.first + !kExclusive, cast<Math<Out>>(result))) return finish;
    result = cast<Out>(previous);
  }
  return needs_previous(chunk.end - chunk.first, finish) ? previous : finish;
}

ACCY_KERNEL() {
  ChunkedScan<RowPass>{args}.run(host);
  if constexpr (kFloatSum) {
    const Seam* const seams = static_cast<const Seam*>(args.seams);
    Index number = 0;
#pragma nounroll
    for (Index r = 0; r < args.rows.count(); ++r) {
      const Row row = row_at(args, r);
      Math<Out> previous = as_written(seams[number++].finish);
#pragma nounroll
      for (Index first = args.chunk; first < args.length; first += args.chunk, ++number) {
        const Chunk chunk{row, first, lesser(args.length, first + args.chunk), number};
        previous = mend(chunk, seams[number], previous);
      }
    }
  }
}
