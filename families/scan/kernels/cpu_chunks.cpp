// Long rows on several threads, reading memory once. Threads claim cache-sized chunks in order. A
// thread totals its chunk and publishes that, joins the totals of all earlier chunks, and then
// sweeps its chunk from the cache while fetching the one that it has claimed next.
//
// Order:     totals are always joined first to last, so the bits do not depend on the threads.
// Progress:  a thread waits only briefly for a total, then computes it itself. So one that loses
//            its processor holds up nobody.
// In place:  a chunk's total is published before the chunk is overwritten. A stand-in total is used
//            only if none had been published when it was finished.
#include "families/scan/kernels/cpu_sweep.hpp"

struct alignas(32) Slot {
  Run<Acc> total;
  int published;
};

ACCY_FN void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  __builtin_arm_isb(15);
#endif
}

[[gnu::noinline]] static Run<Acc> chunk_total(const Args& args, Row row, Index first) {
  return Sweep(args, row, first, {}).total(args.chunk);
}

ACCY_FN Run<Acc> await_total(const Args& args, Row row, Index first, const Slot& slot) {
  // A pause is tens of nanoseconds, so this is a few times what a chunk takes.
  for (Index patience = args.chunk * sizeof(Acc) / 64; patience > 0; --patience) {
    if (__atomic_load_n(&slot.published, __ATOMIC_ACQUIRE)) return slot.total;
    relax();
  }
  const Run<Acc> stand_in = chunk_total(args, row, first);
  __atomic_thread_fence(__ATOMIC_ACQUIRE);
  return __atomic_load_n(&slot.published, __ATOMIC_ACQUIRE) ? slot.total : stand_in;
}

ACCY_KERNEL() {
  const Index per_row = ceil_div(args.length, args.chunk);
  const Index chunks = args.rows.count() * per_row;
  Slot* const slots = static_cast<Slot*>(args.slots);
  for (Index i = 0; i < chunks; ++i) slots[i].published = 0;
  alignas(kCacheLine) Index tickets = 0;
  const auto claim = [&] { return __atomic_fetch_add(&tickets, 1, __ATOMIC_RELAXED); };

  host.parallel_for(args.tasks, [&](Index /*task*/) {
    Prefix before;  // of the chunks of a row up to `joined`
    Index joined = 0;
    for (Index chunk = claim(); chunk < chunks;) {
      const Index row_start = chunk / per_row * per_row;
      const Row row = row_at(args, chunk / per_row);
      const Index first = (chunk - row_start) * args.chunk;
      const Index end = lesser(args.length, first + args.chunk);
      if (end < args.length) {
        slots[chunk].total = chunk_total(args, row, first);
        __atomic_store_n(&slots[chunk].published, 1, __ATOMIC_RELEASE);
        // Not even a streamed store may overtake that.
        __atomic_thread_fence(__ATOMIC_SEQ_CST);
      }

      if (joined <= row_start) {
        before = {};
        joined = row_start;
      }
      for (; joined < chunk; ++joined) {
        before =
            before.then(await_total(args, row, (joined - row_start) * args.chunk, slots[joined]));
      }

      chunk = claim();
      const Index next = lesser(chunk, chunks - 1);
      const In* next_x = row_at(args, next / per_row).x + next % per_row * args.chunk * kDirection;
      Sweep(args, row, first, before).write(end, next_x - (row.x + first * kDirection));
    }
    if constexpr (kStream) finish_streaming();
  });
}
