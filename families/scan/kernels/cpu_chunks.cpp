// Long rows, each shared among the threads in chunks.
#include "families/scan/kernels/cpu_chunks.hpp"
#include "families/scan/kernels/cpu_sweep.hpp"

struct RowPass {
  using Total = Run<Acc>;
  static constexpr bool kByLanes = kCommutative && !kSegmented;

  // Terms that cancel their neighbours may still overflow a lane that gets all of one sign.
  ACCY_FN static bool accept(LaneTotal& lanes, Total& total) {
    total = {lanes.finish(), 0};
    return !kIsFloating<Acc> || total.value - total.value == 0;
  }

  [[gnu::noinline]] static void total(const Args& args, Row row, Index first, Total& total) {
    if constexpr (kByLanes) {
      LaneTotal lanes;
      lanes.start(row.x + first * kDirection, args.chunk);
      if (accept(lanes, total)) return;
    }
    total = Sweep(args, row, first, {}).total(args.chunk);
  }

  ACCY_FN static void extend(const Args&, Total& total, Total later) { total = join(total, later); }

  // Totalling waits on memory and scanning on arithmetic, so each hides behind the other.
  ACCY_FN static bool write(const Args& args, Row row, Index first, Index end, const Total* before,
                            Index ahead, Total* next_total) {
    const bool totalling = kByLanes && kGroup > 1 && next_total != nullptr;
    Sweep sweep(args, row, first, before ? Prefix{*before, false} : Prefix{});
    if (totalling) sweep.beside.start(row.x + first * kDirection + ahead, args.chunk);
    sweep.write(end, ahead);
    return totalling && accept(sweep.beside, *next_total);
  }
};

ACCY_KERNEL() { ChunkedScan<RowPass>{args}.run(host); }
