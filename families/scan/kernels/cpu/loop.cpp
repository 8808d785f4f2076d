// Complex totals along rows of any strides: each row by one thread, strictly in order. An element
// is read just before its result is written, so out may be x.
#include "families/scan/kernels/run.hpp"

ACCY_FN void scan_row(const Args& args, Row row) {
  Carry<Acc> total{};
#pragma clang loop vectorize(disable) unroll(disable)
  for (Index i = 0; i < args.length; ++i) {
    const Acc element = cast<Acc>(row.x[i * args.x_step]);
    Acc before = total.value();
    if (i == 0 || (kSegmented && row.heads[i * args.heads_step] != 0)) [[unlikely]] {
      before = identity<Acc>();
      total = Carry<Acc>::of(kSeeded ? combine(before, element) : element);
    } else {
      total = total.then(element);
    }
    if (u64(i) % kChain == 0) total = total.settled();
    row.out[i * args.out_step] = cast<Out>(kExclusive ? before : total.value());
  }
}

ACCY_KERNEL() {
  const Index rows = args.rows.count();
  const Index per_task = ceil_div(rows, args.tasks);
  host.parallel_for(ceil_div(rows, per_task), [&](Index task) {
    const Args a = args;  // stores cannot alias a local
    const Index end = lesser(rows, (task + 1) * per_task);
    for (Index row = task * per_task; row < end; ++row) scan_row(a, row_at(a, row));
  });
}
