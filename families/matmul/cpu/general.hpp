// The last resort, or with `reduces` the second half of a split: a loop for each element of c.
#pragma once

#include "families/matmul/cpu/cost.hpp"
#include "families/matmul/cpu/launch.hpp"

namespace accy::matmul {

struct CpuGeneral {
  static constexpr bool kDecodes = true;

  bool reduces = false;

  static std::string name() { return "general"; }
  static std::string unfit(const Shape& /*shape*/) { return ""; }
  double predict(const Shape& shape) const { return plan(with_any_steps(shape)).ns; }

  void launch(const Shape& given, Program& program) const {
    const Shape shape = with_any_steps(given);
    const CpuVariant variant{.file = reduces ? "reduce.cpp" : "general.cpp",
                             .lanes = lanes_of(shape)};
    program.steps.emplace_back(cpu_kernel(unchained(shape), variant, plan(shape))
                                   .index("chained", is_chained(shape))
                                   .launch());
  }

  Partition plan(const Shape& shape) const {
    const DeviceInfo& device = shape.device;
    const Index lanes = lanes_of(shape);
    const auto cycles = [&](Index rows, Index columns) {
      const auto vectors = double(ceil_div(columns, lanes));
      const double step = reduces ? vectors * rates::product_slice_cycles(device)
                                  : vectors * rates::product_step_cycles(device) +
                                        rates::product_multiply_cycles(device) * double(columns);
      const double row =
          double(shape.slice) * step + vectors * rates::product_vector_cycles(device);
      return rates::product_block_cycles(device) + double(rows) * row +
             finish_cycles(shape, rows, columns, lanes);
    };
    return partition(shape, {.row_step = shape.a.parts(),
                             .column_step = lanes,
                             .cycles = cycles,
                             .exposed = rates::product_exposed(device)});
  }
};

}  // namespace accy::matmul
