// Long rows, each shared among the threads in chunks.
#include "families/scan/kernels/cpu_chunks.hpp"
#include "families/scan/kernels/cpu_sweep.hpp"

struct RowPass {
  using Total = Run<Acc>;

  [[gnu::noinline]] static void total(const Args& args, Row row, Index first, Total& total) {
    if constexpr (kCommutative && !kSegmented) {
      total = {Sweep(args, row, first, {}).total_by_lanes(args.chunk), 0};
      // Terms that cancel their neighbours may still overflow a lane that gets all of one sign.
      if (!kIsFloating<Acc> || total.value - total.value == 0) return;
    }
    total = Sweep(args, row, first, {}).total(args.chunk);
  }

  ACCY_FN static void extend(const Args&, Total& total, Total later) { total = join(total, later); }

  ACCY_FN static void write(const Args& args, Row row, Index first, Index end, const Total* before,
                            Index ahead) {
    Sweep(args, row, first, before ? Prefix{*before, false} : Prefix{}).write(end, ahead);
  }
};

ACCY_KERNEL() { ChunkedScan<RowPass>{args}.run(host); }
