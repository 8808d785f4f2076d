// CUDA's candidates for Attention.
#include "families/attention/problem.hpp"
#include "families/common/cuda_effort.hpp"

namespace accy::attention {
namespace {

struct CudaGeneral {
  static constexpr Index kHeld = 4;

  static std::string name() { return "general"; }
  static std::string unfit(const Shape& /*shape*/) { return ""; }

  static CudaEffort effort(const Shape& shape) {
    const Index warps =
        shape.head_count() * shape.rows() * ceil_div(shape.value_features, kHeld * kWarpThreads);
    const double rounds = 1 + shape.keys_seen(1) / kWarpThreads;
    const double loads = double(shape.features + kHeld * kWarpThreads);
    return {.blocks = ceil_div(warps * kWarpThreads, CudaEffort::kThreads),
            .registers = 64,
            .bytes = shape.bytes(),
            .instructions = rounds * loads * 8,
            .round_trips = rounds * loads / 4};
  }
  static double predict(const Shape& shape) { return effort(shape).ns(shape.device); }

  static Program lower(const Shape& shape) {
    return {{shape.launch(shape.kernel("general.cu")
                              .constant("kThreads", CudaEffort::kThreads)
                              .constant("kHeld", kHeld)
                              .index("features", shape.features),
                          effort(shape).geometry())}};
  }
};

}  // namespace

void offer_cuda_algorithms(Catalog<Shape>& catalog) { catalog.offer(CudaGeneral{}); }

}  // namespace accy::attention
