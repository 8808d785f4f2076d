// Scans along an outer axis where few rows lie side by side: too few to give each thread its own.
// One position of all of them, a line, is covered by up to kParts vectors of kWidth lanes, of which
// the last is moved back to end with the line. `args.rows` walks the planes, each of `args.columns`
// such rows. Without kChunked, a thread takes whole planes.
//
// The levels of a floating sum are the lines of a pair, the pairs under a Carry, and with kChunked
// the chunks under another. Any other row is joined strictly in order, except for the totals of
// chunks.
//
// The last vector is read before its neighbour is written, so out may be x. With kStream the lines
// of out lie end to end, and are gathered in a buffer so that whole cache lines can be streamed.
#include "families/scan/kernels/cpu/chain.hpp"
#include "families/scan/kernels/cpu/chunks.hpp"

using given::kChunked;               // whether the threads share the axis
using given::kSharedHeads;           // whether neighbouring rows have the same heads
using given::kWidth, given::kParts;  // the lanes of a vector, and the most vectors in a line

using Part = Vec<Acc, kWidth>;

struct BandPass {
  struct Total {
    Run<Part> parts[kParts];
  };
  struct Before {
    Carry<Part> parts[kParts];
  };
  using Chains = Chain<Part>[kParts];
  static constexpr bool kNested = kChunked && kFloatSum;
  // Pairs start at even positions. They halve the chain of additions that wait on each other.
  static constexpr int kPaired = kFloatSum ? 2 : 1;
  // The lines in one turn of the loop. The shortest cost less than a turn does.
  static constexpr int kLines = !kFloatSum && kParts <= 2 ? 4 : kPaired;

  // Where the last part starts.
  ACCY_FN static Index last_column(Index columns) { return kParts == 1 ? 0 : columns - kWidth; }

  // Calls body(part, column), for the last part first. A few parts stay in registers.
  template <class Body>
  ACCY_FN static void for_each_part(Index columns, Body body) {
    const Index last = last_column(columns);
    body(kParts - 1, last);
    if constexpr (kParts <= 4) {
#pragma unroll
      for (int part = 0; part < kParts - 1; ++part) {
        if (kParts == 2 || part * kWidth < last) body(part, part * kWidth);
      }
    } else {
#pragma clang loop vectorize(disable) unroll(disable)
      for (Index part = 0; part * kWidth < last; ++part) body(part, part * kWidth);
    }
  }

  // Only the first line of a chunk can be that of a row.
  template <bool MayStartRow>
  ACCY_FN static Run<Part> read(const Args& args, Row plane, Index position, Index column) {
    Run<Part> run{load_as<Acc, kWidth>(plane.x + position * args.x_step + column), 0};
    if (MayStartRow && position == 0) return seeded<Part>({run.value, -1});
    if constexpr (kSegmented) {
      const u8* const heads = plane.heads + position * args.heads_step;
      const auto flags = kSharedHeads ? Vec<u8, kWidth>(*heads) : load<kWidth>(heads + column);
      run.restarts = convert<Mask<Acc>>(flags != u8(0));
    }
    return seeded(run);
  }

  // Calls take(first, end) for pieces of those positions, and settles the chains between them.
  template <class Take>
  ACCY_FN static void in_pages(Index columns, Chains& chains, Index first, Index end, Take take) {
#pragma nounroll
    while (first < end) {
      if (kFloatSum && first % kPageSteps == 0) {
        for_each_part(columns, [&](Index part, Index) { chains[part].settle(); });
      }
      const Index stop = kFloatSum ? lesser(end, (first | (kPageSteps - 1)) + 1) : end;
      take(first, stop);
      first = stop;
    }
  }

  // Four lines are joined before they meet the total, so that few joins wait on each other. But a
  // floating sum must go as `write` does.
  [[gnu::noinline]] static void total(const Args& arguments, Row plane, Index first,
                                      Total& result) {
    const Args args = arguments;  // stores cannot alias a local
    Chains chains;
    const auto take = [&]<int Lines>(Index begin, Index end) __attribute__((always_inline)) {
#pragma nounroll
      for (Index at = begin; at < end; at += Lines) {
        for_each_part(args.columns, [&](Index part, Index column) __attribute__((always_inline)) {
          const auto line = [&](int i) { return read<false>(args, plane, at + i, column); };
          Run<Part> run = chains[part].low();
          if constexpr (Lines == 1) {
            run = join(run, line(0));
          } else if constexpr (kFloatSum) {
            run = join(run, join(line(0), line(1)));
            if constexpr (Lines == 4) run = join(run, join(line(2), line(3)));
          } else {
            run = join(run, join(join(line(0), line(1)), join(line(2), line(3))));
          }
          chains[part].move_to(run);
        });
      }
    };
    for_each_part(args.columns, [&](Index part, Index column) {
      chains[part] = Chain<Part>::of(read<true>(args, plane, first, column));
    });
    take.operator()<1>(first + 1, first + 2);
    take.operator()<kPaired>(first + 2, first + 4);
    in_pages(args.columns, chains, first + 4, first + args.chunk,
             [&](Index begin, Index end)
                 __attribute__((always_inline)) { take.operator()<4>(begin, end); });
    for_each_part(args.columns, [&](Index part, Index) {
      result.parts[part] = chains[part].total(chains[part].low());
    });
  }

  ACCY_FN static void start(const Args& args, Before& before, const Total& total) {
    for_each_part(args.columns, [&](Index part, Index) {
      before.parts[part] = Carry<Part>::of(total.parts[part].value);
    });
  }

  ACCY_FN static void extend(const Args& args, Before& before, const Total& later) {
    for_each_part(args.columns, [&](Index part, Index) {
      before.parts[part] = join(before.parts[part], later.parts[part]).settled();
    });
  }

  // Moves `line` past them.
  template <int Lines, bool First = false>
  ACCY_FN static void scan_lines(const Args& args, Row& line, Chains& chains, const Before& earlier,
                                 Index ahead) {
    Out* const to = line.out;
    Part last[Lines];
    for_each_part(args.columns, [&](Index part, Index column) __attribute__((always_inline)) {
      Chain<Part>& chain = chains[part];
      Run<Part> base, local, through;
#pragma unroll
      for (int l = 0; l < Lines; ++l) {
        if (kParts > 2 || part == kParts - 1)
          __builtin_prefetch(line.x + l * args.x_step + column + ahead, 0, 2);
        const Run<Part> element = read<First>(args, line, l, column);
        if constexpr (First) chain = Chain<Part>::of(element);
        const Run<Part> before = l == 0 ? chain.low() : through;
        if (l % kPaired == 0) base = before;
        local = l % kPaired == 0 ? element : join(local, element);
        through = First ? before : join(base, local);
        const Run<Part> own = chain.total(kExclusive ? before : through);
        const Part total = kNested && !First ? join(earlier.parts[part], own).value() : own.value;
        const Part result = kExclusive ? exclusive(total, element.restarts) : total;
        if (part == kParts - 1) {
          last[l] = result;
        } else {
          store_as(to + l * args.out_step + column, result);
        }
      }
      chain.move_to(through);
    });
#pragma unroll
    for (int l = 0; l < Lines; ++l)
      store_as(to + l * args.out_step + last_column(args.columns), last[l]);
    line = moved(args, line, Lines);
    // Opaque, or each address gets a counter of its own, and those do not fit the registers.
    asm("" : "+r"(line.x), "+r"(line.out));
  }

  ACCY_FN static bool write(const Args& arguments, Chunk chunk, Before& before, Index ahead,
                            Total* /*next_total*/ = nullptr) {
    constexpr Index kStaged = kStream ? 8192 / sizeof(Out) + kParts * kWidth : 1;
    const Args args = arguments;
    const Row plane = chunk.row;
    const Index end = chunk.end;
    Index first = chunk.first;
    const auto nothing = Carry<Part>::of(no_term<Part>());
    Chains chains;
    if (first == 0) {
      for_each_part(args.columns, [&](Index part, Index) { before.parts[part] = nothing; });
      Row line = plane;
      scan_lines<1, true>(args, line, chains, before, ahead);
      ++first;
    } else {
      for_each_part(args.columns, [&](Index part, Index) {
        chains[part] = {kNested ? nothing : before.parts[part], 0};
      });
    }

    alignas(kCacheLine) Out staged[kStaged];
    const Index lines = kStream ? kStaged / args.columns : end - first;
    for (Index count; first < end; first += count) {
      count = first + lines >= end ? end - first : ((first + lines) & -kPaired) - first;
      Row line = moved(args, plane, first);
      Out* const out = line.out;
      if constexpr (kStream) line.out = staged;
      in_pages(args.columns, chains, first, first + count,
               [&](Index begin, Index stop) __attribute__((always_inline)) {
#pragma nounroll
                 for (Index left = stop - begin; left > 0; --left) {
                   if (kLines > 1 && (stop - left) % kPaired == 0) {
#pragma nounroll
                     for (; left >= kLines; left -= kLines)
                       scan_lines<kLines>(args, line, chains, before, ahead);
                     if (left == 0) break;
                   }
                   scan_lines<1>(args, line, chains, before, ahead);
                 }
               });
      if constexpr (kStream) stream_out(out, staged, count * args.columns * sizeof(Out));
    }
    return false;
  }

  [[gnu::noinline]] static void stream_out(void* destination, const void* source, Index bytes) {
    u8* const to = static_cast<u8*>(destination);
    const u8* const from = static_cast<const u8*>(source);
    const Index head = lesser(bytes, until_aligned<kCacheLine>(to));
    const Index tail = bytes - (bytes - head) % kCacheLine;
    __builtin_memcpy(to, from, head);
#pragma nounroll
    for (Index i = head; i < tail; i += kCacheLine) stream(to + i, load<kCacheLine>(from + i));
    __builtin_memcpy(to + tail, from + tail, bytes - tail);
  }
};

ACCY_KERNEL() {
  if constexpr (kChunked) return ChunkedScan<BandPass>{args}.run(host);
  const Index planes = args.rows.count();
  const Index per_task = ceil_div(planes, args.tasks);
  const Index ahead = ceil_div<Index>(2048 / sizeof(In), args.columns) * args.x_step;
  host.parallel_for(ceil_div(planes, per_task), [&](Index task) {
    for (Index plane = task * per_task; plane < lesser(planes, (task + 1) * per_task); ++plane) {
      BandPass::Before before;
      BandPass::write(args, {row_at(args, plane), 0, args.length, plane}, before, ahead);
    }
    if constexpr (kStream) finish_streaming();
  });
}
