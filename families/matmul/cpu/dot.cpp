// One row times a matrix that lies along k, as dot products: kernels/cpu/dot.cpp.
#include "families/matmul/cpu/cost.hpp"
#include "families/matmul/cpu/launch.hpp"
#include "families/matmul/split.hpp"

namespace accy::matmul {
namespace {

struct Dot {
  Index columns;

  std::string name() const { return formatted("dot_1x{}", columns); }
  static std::string unfit(const Shape& shape) {
    if (shape.k() < 2) return "needs k of at least 2, and alpha not 0";
    if (shape.has_complex_factor()) return "needs real factors";
    if (std::min(shape.m(), shape.n()) > 1) return "needs m or n of 1";
    return runs_along_k(widened(shape).b) ? "" : "needs the larger factor to lie along k";
  }
  static Order order_along_k(const Matrix& factor) {
    return factor.column_stride == 1 ? Order::along_depth : Order::strided;
  }
  static Index slices(const Shape& shape) { return cpu_slices(shape); }
  double predict(const Shape& shape) const { return plan(with_any_steps(widened(shape))).ns; }

  void launch(const Shape& given, Program& program) const {
    const Shape shape = with_any_steps(widened(given));
    const CpuVariant variant{"dot.cpp", order_along_k(shape.a), order_along_k(shape.b),
                             lanes_within(shape, shape.k())};
    program.steps.emplace_back(
        cpu_kernel(shape, variant, plan(shape)).constant("kTileColumns", columns).launch());
  }

  Partition plan(const Shape& shape) const {
    const DeviceInfo& device = shape.device;
    const Index lanes = lanes_within(shape, shape.k());
    const double slots = vector_slots(device);
    const auto loads_of = [&](const Matrix& factor) {
      const double converting = is_native(shape, factor) ? 0 : slots;
      return converting + (factor.column_stride == 1 ? slots : double(lanes));
    };
    const double loads = loads_of(shape.a) + double(columns) * loads_of(shape.b);
    const bool in_l1 = shape.bytes() <= double(device.cpu.l1_bytes);
    const double from_l2 = in_l1 ? 0
                                 : rates::dot_l2_vector_cycles(device) * double(columns) * slots +
                                       rates::dot_l2_step_cycles(device);
    const double step = std::max(
        {double(columns) * fma_cycles(shape), rates::dot_load_cycles(device) * loads, from_l2});
    // A strided element brings the rest of its cache line. Other kernels wait for that too, so this
    // is only as much as shows that more threads pay.
    const auto gaps_of = [&](const Matrix& factor) {
      if (factor.column_stride == 1) return 0.0;
      const Index stride = std::abs(factor.column_stride) * bytes_of(factor.dtype);
      return rates::dot_strided_line_cycles(device) * double(std::min(stride, kCacheLineBytes)) /
             kCacheLineBytes;
    };
    const double gaps = double(shape.slice) * (gaps_of(shape.a) + gaps_of(shape.b));
    const double tile = double(ceil_div(shape.slice, lanes)) * step + gaps +
                        rates::dot_tile_cycles(device) +
                        rates::dot_column_cycles(device) * double(columns);
    const auto cycles = [&](Index, Index block_columns) {
      // A lone stream does not fill the queues to memory.
      const double fetching = columns == 1
                                  ? rates::dot_lone_fetch_share(device) *
                                        fetch_cycles(shape, shape.b, block_columns * shape.slice)
                                  : 0;
      return rates::dot_block_cycles(device) + tile * double(ceil_div(block_columns, columns)) +
             fetching + finish_cycles(shape, 1, block_columns, lanes);
    };
    return partition(
        shape, {.column_step = columns, .cycles = cycles, .exposed = rates::dot_exposed(device)});
  }
};

}  // namespace

void offer_dot(Catalog<Shape>& catalog) {
  offer_whole_and_split(catalog, Dot{1});
  offer_whole(catalog, Dot{8});
}

}  // namespace accy::matmul
