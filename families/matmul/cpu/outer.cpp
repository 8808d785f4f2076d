// Products with a very short k, row by row: kernels/cpu/outer.cpp.
#include "families/matmul/cpu/cost.hpp"
#include "families/matmul/cpu/launch.hpp"
#include "families/matmul/split.hpp"

namespace accy::matmul {
namespace {

struct Outer {
  // Each k has its own kernel, which keeps that many elements of a in registers. The one for any
  // size tests k between the terms.
  static constexpr Index kDeepest = 8;

  static std::string name() { return "outer"; }
  static std::string unfit(const Shape& shape) {
    if (shape.k() == 0) return unless_k(shape);
    if (shape.k() > kDeepest) return formatted("needs k of at most {}", kDeepest);
    return shape.has_complex_factor() ? "needs real factors" : "";
  }
  double predict(const Shape& shape) const { return plan(shape).ns; }

  void launch(const Shape& shape, Program& program) const {
    const bool any_size = shape.device.any_size;
    const CpuVariant variant{
        .file = "outer.cpp",
        .b = is_contiguous(shape.b) && !any_size ? Order::along_outer : Order::strided,
        .lanes = lanes_of(shape)};
    program.steps.emplace_back(cpu_kernel(unchained(shape), variant, plan(shape))
                                   .constant("kDepth", any_size ? kDeepest : shape.k())
                                   .flag("kDepthVaries", any_size)
                                   .launch());
  }

  static bool is_contiguous(const Matrix& b) { return order_of(b) == Order::along_outer; }

  static Partition plan(const Shape& shape) {
    const DeviceInfo& device = shape.device;
    const Index lanes = lanes_of(shape);
    const auto k = double(shape.k());
    // Every term loads a vector of b, where a tile's rows share it. The store hides about four.
    const double testing = device.any_size ? k / 2 : 0;
    const double vector =
        std::max(k * fma_cycles(shape), vector_slots(device)) + std::max(k - 4, 0.0) + testing;
    const auto cycles = [&](Index rows, Index columns) {
      const Index vectors = ceil_div(columns, lanes);
      const double packing = k * double(is_contiguous(shape.b) ? vectors : columns);
      const double row = k + rates::direct_row_cycles(device) + double(vectors) * vector;
      const double finishing =
          finishes_in_registers(shape) ? 0 : finish_cycles(shape, rows, columns, lanes);
      return rates::direct_block_cycles(device) + packing + double(rows) * row + finishing;
    };
    return partition(shape, {.column_step = kCacheLineBytes, .cycles = cycles});
  }
};

}  // namespace

void offer_outer(Catalog<Shape>& catalog) { offer_whole(catalog, Outer{}); }

}  // namespace accy::matmul
