// Decodes quantised weights. A thread takes a run of neighbours, and neighbouring threads take
// neighbours in out. Out has several times the bytes, so only its accesses need be wide.
//
// Args: `runs` walks the runs' first weights in x and in out, and `step` is out's stride in a run.
#include "families/common/kernels/cuda_quantized.cuh"

using given::In, given::Out;
using given::kContiguous;  // whether out is stored in aligned quads
using given::kRun;         // the weights of a run: a multiple of 4
using given::kThreads;     // of a block

ACCY_KERNEL(kThreads, 4) {
  const Index total = args.runs.count();
  for (Index run = Index(blockIdx.x) * kThreads + threadIdx.x; run < total;
       run += Index(gridDim.x) * kThreads) {
    const auto at = args.runs.at(run);
#pragma unroll 1
    for (int first = 0; first < kRun; first += 4) {
      const Pack<f32, 4> weights = load_pack<4>(Pointer<In>{args.x} + at[0] + first);
      Out* const out = args.out + at[1] + first * args.step;
      Pack<Out, 4> converted;
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        converted[i] = cast<Out>(weights[i]);
        if constexpr (!kContiguous) out[i * args.step] = converted[i];
      }
      if constexpr (kContiguous) Packed<Out, 4>::of(converted).store(out);
    }
  }
}
