// CUDA's candidate for SearchSorted.
#include "families/common/cuda_effort.hpp"
#include "families/search_sorted/problem.hpp"

namespace accy::searching {
namespace {

struct CudaBinary {
  static std::string name() { return "binary"; }
  static std::string unfit(const Shape& /*shape*/) { return ""; }

  static CudaEffort effort(const Shape& shape) {
    constexpr double kAxisInstructions = 25;  // a division
    constexpr double kProbeInstructions = 12;
    return {.blocks = ceil_div(shape.count(), CudaEffort::kThreads),
            .bytes = shape.query_bytes(),
            .instructions = kAxisInstructions * (shape.rows.rank() + shape.queries.rank()) +
                            kProbeInstructions * shape.depth(),
            .round_trips = 1.0 + shape.depth()};
  }
  static double predict(const Shape& shape) { return effort(shape).ns(shape.device); }

  static Program lower(const Shape& shape) {
    return {{shape.kernel("search_sorted/kernels/cuda_binary.cu")
                 .constant("kThreads", CudaEffort::kThreads)
                 .padded_walk("queries", shape.queries)
                 .launch(effort(shape).geometry())}};
  }
};

}  // namespace

void offer_cuda_algorithms(Catalog<Shape>& catalog) { catalog.offer(CudaBinary{}); }

}  // namespace accy::searching
