#include "families/matmul/cuda/general.hpp"

#include "families/matmul/cuda/launch.hpp"
#include "families/matmul/summation.hpp"

namespace accy::matmul {
namespace {

constexpr int kElementThreads = 128;

Index element_blocks(const Shape& shape) {
  return ceil_div(shape.batches() * shape.m() * shape.n(), kElementThreads);
}

}  // namespace

double CudaGeneral::predict(const Shape& shape) const {
  const auto k = double(shape.slice);
  const bool coalesced = reduces || order_of(shape.b) == Order::along_outer || shape.k() <= 8;
  return fma_product_ns(shape, {.blocks = element_blocks(shape),
                                .threads = kElementThreads,
                                .registers = 40,
                                .instructions = 8 * k + 80 + shape.finish_cost(),
                                .round_trips = k / (reduces ? 16 : 4),
                                .multiplies = kElementThreads * k,
                                .cache_traffic = kElementThreads * k * (coalesced ? 1 : 4)});
}

void CudaGeneral::launch(const Shape& shape, Program& program) const {
  KernelBuilder kernel = cuda_kernel(unchained(shape), reduces ? "reduce.cu" : "general.cu",
                                     Order::strided, Order::strided, /*stores_quads=*/false);
  kernel.constant("kThreads", kElementThreads).index("chained", is_chained(shape));
  program.steps.emplace_back(kernel.launch(
      {.blocks = std::min(element_blocks(shape), kMaxBlocks), .threads = kElementThreads}));
}

}  // namespace accy::matmul
