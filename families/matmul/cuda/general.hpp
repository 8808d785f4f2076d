// The last resort, or with `reduces` the second half of a split: a thread for each element of c.
#pragma once

#include "families/matmul/cuda/launch.hpp"
#include "families/matmul/summation.hpp"

namespace accy::matmul {

struct CudaGeneral {
  static constexpr int kThreads = 128;
  static constexpr bool kDecodes = true;

  bool reduces = false;

  static Index blocks(const Shape& shape) {
    return ceil_div(shape.batches() * shape.c.rows * shape.c.columns, kThreads);
  }

  static std::string name() { return "general"; }
  static std::string unfit(const Shape& /*shape*/) { return ""; }

  double predict(const Shape& shape) const {
    const auto k = double(shape.slice * shape.a.parts() * shape.b.parts());
    const bool coalesced = reduces || order_of(shape.b) == Order::along_outer || shape.k() <= 8;
    return fma_product_ns(shape, {.blocks = blocks(shape),
                                  .threads = kThreads,
                                  .registers = 40,
                                  .instructions = 8 * k + 80 + shape.finish_cost(),
                                  .round_trips = k / (reduces ? 16 : 4),
                                  .multiplies = kThreads * k,
                                  .cache_traffic = kThreads * k * (coalesced ? 1 : 4)});
  }

  void launch(const Shape& shape, Program& program) const {
    KernelBuilder kernel = cuda_kernel(unchained(shape), reduces ? "reduce.cu" : "general.cu",
                                       Order::strided, Order::strided, /*stores_quads=*/false);
    kernel.constant("kThreads", kThreads).index("chained", is_chained(shape));
    program.steps.emplace_back(
        kernel.launch({.blocks = std::min(blocks(shape), kMaxBlocks), .threads = kThreads}));
  }
};

}  // namespace accy::matmul
