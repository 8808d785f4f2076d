// Scans along an outer axis where few rows lie side by side: too few to give each thread its own.
// One position of all of them, a line, is covered by up to kParts vectors of kWidth lanes, of which
// the last is moved back to end with the line. With kChunked the threads share the axis, and
// otherwise each takes whole planes.
//
// The last vector is read before its neighbour is written, so out may be x. With kStream the lines
// of out lie end to end, and are gathered in a buffer so that whole cache lines can be streamed.
#include "families/scan/kernels/cpu_chunks.hpp"

using Part = Vec<Acc, kWidth>;

struct BandPass {
  struct Total {
    Run<Part> parts[kParts];
  };

  // Calls body(part, column), for the last part first. A few parts stay in registers.
  template <class Body>
  ACCY_FN static void for_each_part(Index columns, Body body) {
    const Index last = columns - kWidth;
    body(kParts - 1, last);
    if constexpr (kParts <= 4) {
#pragma unroll
      for (int part = 0; part < kParts - 1; ++part) {
        if (part * kWidth < last) body(part, part * kWidth);
      }
    } else {
#pragma clang loop vectorize(disable) unroll(disable)
      for (Index part = 0; part * kWidth < last; ++part) body(part, part * kWidth);
    }
  }

  ACCY_FN static Run<Part> read(const Args& args, Row plane, Index position, Index column) {
    Run<Part> run{load_as<Acc, kWidth>(plane.x + position * args.x_step + column), 0};
    if constexpr (kSegmented) {
      if (position == 0) return {run.value, -1};
      const u8* const heads = plane.heads + position * args.heads_step;
      const auto flags = kSharedHeads ? Vec<u8, kWidth>(*heads) : load<kWidth>(heads + column);
      run.restarts = convert<Mask<Acc>>(flags != u8(0));
    }
    return run;
  }

  // Four lines are joined before they meet the total, so that few joins wait on each other.
  [[gnu::noinline]] static void total(const Args& arguments, Row plane, Index first,
                                      Total& result) {
    const Args args = arguments;  // stores cannot alias a local
    Total total;
#pragma nounroll
    for (Index at = first; at < first + args.chunk; at += 4) {
      for_each_part(args.columns, [&](Index part, Index column) __attribute__((always_inline)) {
        const Run<Part> four =
            join(join(read(args, plane, at, column), read(args, plane, at + 1, column)),
                 join(read(args, plane, at + 2, column), read(args, plane, at + 3, column)));
        total.parts[part] = at == first ? four : join(total.parts[part], four);
      });
    }
    result = total;
  }

  ACCY_FN static void extend(const Args& args, Total& total, const Total& later) {
    for_each_part(args.columns, [&](Index part, Index) {
      total.parts[part] = join(total.parts[part], later.parts[part]);
    });
  }

  template <bool First>
  ACCY_FN static void scan_line(const Args& args, Row plane, Index position, Part* totals, Out* to,
                                Index ahead) {
    Part last{};
    for_each_part(args.columns, [&](Index part, Index column) __attribute__((always_inline)) {
      __builtin_prefetch(plane.x + position * args.x_step + column + ahead, 0, 2);
      const Run<Part> element = read(args, plane, position, column);
      const Part before = First ? element.value : totals[part];
      const Part total = First ? element.value : join(Run<Part>{before, 0}, element).value;
      totals[part] = total;
      const auto restarts = First ? Mask<Part>(-1) : element.restarts;
      const Part result = kExclusive ? exclusive(before, restarts != Mask<Part>(0)) : total;
      if (part == kParts - 1) {
        last = result;
      } else {
        store_as(to + column, result);
      }
    });
    store_as(to + args.columns - kWidth, last);
  }

  ACCY_FN static bool write(const Args& arguments, Row plane, Index first, Index end,
                            const Total* before, Index ahead, Total* /*next_total*/ = nullptr) {
    constexpr Index kStaged = kStream ? 8192 / sizeof(Out) + kParts * kWidth : 1;
    const Args args = arguments;
    Part totals[kParts];
    if (before) {
      for_each_part(args.columns,
                    [&](Index part, Index) { totals[part] = before->parts[part].value; });
    } else {
      scan_line<true>(args, plane, first++, totals, plane.out, ahead);
    }
    alignas(kCacheLine) Out staged[kStaged];
    const Index lines = kStream ? kStaged / args.columns : end - first;
    for (; first < end; first += lines) {
      const Index count = lesser(lines, end - first);
      Out* const out = plane.out + first * args.out_step;
#pragma nounroll
      for (Index i = 0; i < count; ++i) {
        scan_line<false>(args, plane, first + i, totals,
                         (kStream ? staged : out) + i * args.out_step, ahead);
      }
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
      BandPass::write(args, row_at(args, plane), 0, args.length, nullptr, ahead);
    }
    if constexpr (kStream) finish_streaming();
  });
}
