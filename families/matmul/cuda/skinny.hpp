// A few rows times a large b, or the transpose of that: `dot` if b is contiguous along k, else
// `stream`.
#pragma once

#include "families/matmul/cuda/launch.hpp"

namespace accy::matmul {

struct Skinny {
  Order order;
  int rows;

  std::string name() const { return formatted("{}_{}", is_dot() ? "dot" : "stream", rows); }

  std::string unfit(const Shape& given) const {
    constexpr Index kMostRows = 32;
    const Shape shape = widened(given);
    if (rows < shape.a.parts()) return "needs the smaller factor to be real";
    if (shape.m() > kMostRows) {
      return formatted("needs at most {} rows or columns", kMostRows / shape.a.parts());
    }
    const Order given_order = order_of(shape.b);
    const bool strided_dots = is_dot() && given_order == Order::strided && runs_along_k(shape.b);
    if (shape.k() > 0 && given_order != order && !strided_dots) {
      return formatted("needs the larger factor {} along k", is_dot() ? "to lie" : "in rows");
    }
    return unless_launchable(shape, blocks(shape));
  }

  Index slices(const Shape& shape) const { return cuda_slices(shape, blocks(widened(shape))); }

  double predict(const Shape& given) const {
    const Shape shape = as_launched(given);
    // How much of k a block has in flight.
    const Index span = is_dot() ? kWarpThreads * kQuad * (rows == 1 ? 4 : 2) : 4 * warps();
    const auto k = double(round_up(shape.slice, span));
    const double read = has_quads(shape.b) ? 1 : 4;
    const double ending = is_dot() ? 10 * rows : 40;
    return fma_product_ns(
        shape, {.blocks = blocks(shape),
                .threads = threads(),
                .registers = 64,
                .shared_bytes = is_dot() ? 0 : warps() * rows * columns(shape) * shape.sum_bytes(),
                .instructions = k * columns(shape) * (1 + rows) * read / threads() + 120 + ending +
                                shape.finish_cost(),
                .round_trips = k / double(span),
                .multiplies = k * rows * columns(shape),
                .cache_traffic = double(shape.slice) * (columns(shape) * moved_bytes(shape.b) +
                                                        rows * moved_bytes(shape.a))});
  }

  void launch(const Shape& given, Program& program) const {
    const Shape shape = as_launched(given);
    const bool gains = is_dot() && (has_quads(shape.a) || !shape.device.any_size);
    const Order a = gains && order_of(shape.a) == order ? order : Order::strided;
    KernelBuilder kernel =
        fma_kernel(shape, is_dot() ? "dot.cu" : "stream.cu", a, order_of(shape.b), !is_dot());
    kernel.constant("kRows", rows).constant("kWarps", warps());
    program.steps.emplace_back(kernel.launch({.blocks = blocks(shape), .threads = threads()}));
  }

  Shape as_launched(const Shape& given) const {
    Shape shape = widened(given);
    if (!shape.device.any_size) return shape;
    // Beside b, `stream` has quads only in c, which is too small for them to matter.
    narrow({&shape.c});
    if (!has_quads(shape.b)) narrow({&shape.a});
    return shape;
  }

  bool is_dot() const { return order == Order::along_depth; }
  int warps() const { return is_dot() ? 4 : 8; }
  int threads() const { return warps() * kWarpThreads; }
  int columns(const Shape& shape) const {
    return is_dot() ? warps() * int(shape.b.parts()) : kWarpThreads * kQuad;
  }

  Index blocks(const Shape& shape) const {
    return shape.batches() * ceil_div(shape.m(), rows) * ceil_div(shape.n(), columns(shape));
  }
};

}  // namespace accy::matmul
