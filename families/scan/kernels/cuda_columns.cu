// Neighbouring threads take neighbouring rows, which coalesces when the scan runs along an outer
// axis. A block has kAcross rows. So that few rows still keep memory busy, kSlices threads share
// each: in one step they take kItems consecutive elements apiece and exchange their totals through
// shared memory. A thread writes only what it has read, so out may be x.
#include "families/scan/kernels/cuda_items.cuh"

ACCY_KERNEL(kAcross* kSlices) {
  __shared__ Total slice_totals[kSlices][kAcross];
  const int column = threadIdx.x % kAcross;
  const int slice = threadIdx.x / kAcross;
  const Index rows = args.rows.count();
  for (Index group = Index(blockIdx.x) * kAcross; group < rows;
       group += Index(gridDim.x) * kAcross) {
    if (kSlices == 1 && group + column >= rows) return;
    const Row row = row_at(args, lesser(group + column, rows - 1));
    const Index length = group + column < rows ? args.length : 0;
    Prefix carry;
    for (Index start = 0; start < args.length; start += kSlices * kItems) {
      const Index first = start + slice * kItems;
      const u32 present = first_items<kItems>(remaining(length, first, kItems));
      const u32 row_start = first == 0;
      const auto items = gather<kItems>(row.x + first * args.x_step, args.x_step, present);
      const u32 restarts = row_start | read_heads<kItems>(row.heads + first * args.heads_step,
                                                          args.heads_step, present & ~row_start);

      Acc total = carry.run.value;
      if constexpr (kSlices > 1) {
        slice_totals[slice][column] = total_of(items, restarts);
        __syncthreads();
#pragma unroll 4
        for (int s = 0; s < kSlices; ++s) {
          if (s == slice) total = carry.run.value;
          carry = carry.then(slice_totals[s][column]);
        }
        __syncthreads();  // the next step overwrites them
      }
      scatter(row.out + first * args.out_step, args.out_step, present,
              scan_items(items, restarts, total));
      if constexpr (kSlices == 1) carry.run.value = total;
    }
  }
}
