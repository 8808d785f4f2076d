// A long axis on several threads, reading memory once. Threads claim chunks of `args.chunk`
// positions, which fit a cache, in order. A thread totals its chunk and publishes that, joins the
// totals of all earlier chunks, and then scans its chunk from the cache while fetching the one that
// it has claimed next.
//
// Order:     totals are always joined first to last, so the bits do not depend on the threads.
// Progress:  a thread waits only briefly for a total, then computes it itself. So one that loses
//            its processor holds up nobody.
// In place:  a chunk's total is published before the chunk is overwritten. A total that another
//            thread computed is used only if none had been published when it was finished.
//
// A Pass does the arithmetic, on the walk's rows or on bands of neighbouring ones:
//   total(args, row, first, total)  takes that of the whole chunk that starts at `first`.
//   start(args, before, total)      makes what precedes a row's second chunk.
//   extend(args, before, total)     joins a later chunk to that.
//   write(args, chunk, before, ahead, next_total)
//     scans a Chunk; `before` is unset at position 0. The next chunk's input is `ahead` elements
//     on. If `next_total` is not null it may take that chunk's total too, and returns whether it
//     did.
#pragma once

#include "families/common/kernels/cpu_vector.hpp"
#include "families/scan/kernels/run.hpp"

using given::kSlotBytes;  // the room in `args.slots` for each chunk's total
using given::kStream;     // whether out is written past the caches

ACCY_FN void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  __builtin_arm_isb(15);
#endif
}

struct Chunk {
  Row row;
  Index first;
  Index end;
  Index number;  // among those of all rows
};

template <class Pass>
struct ChunkedScan {
  using Total = typename Pass::Total;
  struct alignas(kCacheLine) Slot {
    Total total;
    int published;
  };
  static_assert(sizeof(Slot) <= kSlotBytes);

  const Args& args;

  ACCY_FN const Total& await_total(Row row, Index first, const Slot& slot, Total& stand_in) const {
    // A pause is tens of nanoseconds, so this is a few times what a chunk takes.
    for (Index patience = args.chunk_bytes / 64; patience > 0; --patience) {
      if (__atomic_load_n(&slot.published, __ATOMIC_ACQUIRE)) return slot.total;
      relax();
    }
    Pass::total(args, row, first, stand_in);
    __atomic_thread_fence(__ATOMIC_ACQUIRE);
    return __atomic_load_n(&slot.published, __ATOMIC_ACQUIRE) ? slot.total : stand_in;
  }

  ACCY_FN void run(const Host& host) const {
    const Index per_row = ceil_div(args.length, args.chunk);
    const Index chunks = args.rows.count() * per_row;
    Slot* const slots = static_cast<Slot*>(args.slots);
#pragma nounroll
    for (Index i = 0; i < chunks; ++i) slots[i].published = 0;
    alignas(kCacheLine) Index tickets = 0;
    const auto claim = [&] { return __atomic_fetch_add(&tickets, 1, __ATOMIC_RELAXED); };

    host.parallel_for(args.tasks, [&](Index /*task*/) {
      typename Pass::Before before;  // of the chunks of a row up to `joined`
      Total stand_in;
      Index joined = 0;
      bool totalled = false;
      for (Index chunk = claim(); chunk < chunks;) {
        const Index row_start = chunk / per_row * per_row;
        const Row row = row_at(args, chunk / per_row);
        const Index first = (chunk - row_start) * args.chunk;
        const Index end = lesser(args.length, first + args.chunk);
        if (end < args.length) {
          if (!totalled) Pass::total(args, row, first, slots[chunk].total);
          __atomic_store_n(&slots[chunk].published, 1, __ATOMIC_RELEASE);
          // Not even a streamed store may overtake that.
          __atomic_thread_fence(__ATOMIC_SEQ_CST);
        }

        for (joined = greater(joined, row_start); joined < chunk; ++joined) {
          const Total& total =
              await_total(row, (joined - row_start) * args.chunk, slots[joined], stand_in);
          if (joined == row_start) {
            Pass::start(args, before, total);
          } else {
            Pass::extend(args, before, total);
          }
        }

        const Chunk own{row, first, end, chunk};
        chunk = claim();
        const Index next = lesser(chunk, chunks - 1);
        const In* next_x =
            row_at(args, next / per_row).x + next % per_row * args.chunk * args.x_step;
        const bool total_wanted = next % per_row < per_row - 1;
        totalled = Pass::write(args, own, before, next_x - (row.x + first * args.x_step),
                               total_wanted ? &slots[next].total : nullptr);
      }
      if constexpr (kStream) finish_streaming();
    });
  }
};
