// CUDA's candidates for RunLengthEncode.
#include "families/gather/ranking.hpp"
#include "families/gather/runs/problem.hpp"

namespace accy::gathering {
namespace {

struct CudaRuns {
  Index items;  // elements of a thread

  std::string name() const { return formatted("lookback_{}x{}", CudaEffort::kThreads, items); }
  static std::string unfit(const RunsShape& /*shape*/) { return ""; }

  double predict(const RunsShape& shape) const {
    return Ranking{shape.length(), items}.ns(shape.device, shape.traffic());
  }

  Program lower(const RunsShape& shape) const {
    KernelBuilder kernel = shape.kernel("gather/kernels/cuda/runs.cu");
    Program program;
    Ranking{shape.length(), items}.launch(kernel.index("x_step", shape.x.strides[0]), program);
    return program;
  }
};

}  // namespace

void offer_cuda_algorithms(Catalog<RunsShape>& catalog) {
  for (const Index items : {16, 4}) catalog.offer(CudaRuns{items});
}

}  // namespace accy::gathering
