// A kernel of its own for a tiny problem that is prepared: kernels/cpu/exact.cpp.
#include "families/matmul/cpu/unpacked_tile.hpp"
#include "families/matmul/split.hpp"

namespace accy::matmul {
namespace {

struct Exact {
  static std::string name() { return "exact"; }
  static std::string unfit(const Shape& shape) {
    return shape.exact ? "" : "needs `prepare`, and a tiny problem";
  }
  static double predict(const Shape& shape) { return plan(shape, best_tile(shape)).ns; }

  static void launch(const Shape& shape, Program& program) {
    const UnpackedTile tile = best_tile(shape);
    const Partition cut = plan(shape, tile);
    KernelBuilder kernel = cpu_kernel(
        shape,
        {"exact.cpp", order_of(shape.a), order_of(shape.b), tile.lanes, tile, Extents::constants},
        cut);
    kernel.flag("kMayPair", false)
        .flag("kPacksA", !is_native(shape, shape.a))
        .flag("kPacksB", packs_b(shape))
        .constant("kUnroll", shape.k() <= 16 ? shape.k() : 8);
    tile.look_ahead(kernel, shape, cut);
    program.steps.emplace_back(kernel.launch());
  }

  static bool packs_b(const Shape& shape) {
    return !is_native(shape, shape.b) || (shape.n() > 1 && order_of(shape.b) != Order::along_outer);
  }

  static double tile_cycles(const Shape& shape, const UnpackedTile& tile) {
    const DeviceInfo& device = shape.device;
    return double(ceil_div(shape.n(), tile.columns())) *
           tile.over_rows(shape.m(), [&](Index height) {
             const double step = tile.step_cycles(shape, height, double(height + tile.vectors));
             return double(shape.k()) * std::max(step, kFmaLatency) +
                    rates::exact_tile_cycles(device) +
                    rates::exact_register_cycles(device) * double(height * tile.vectors);
           });
  }

  // Of those that cover the rows exactly, and leave registers for a row of b and an element of a.
  static UnpackedTile best_tile(Shape shape) {
    // Processors that halve their vectors share the kernel, which the model puts within 1% of their
    // own best.
    shape.device.f32_flops_per_cycle *= vector_slots(shape.device);
    constexpr Index kMostRows = 12;
    constexpr Index kMostVectors = 4;
    const Index cell = shape.a.parts();
    UnpackedTile best({cell, 1, cell}, shape);
    for (Index vectors = 1; vectors <= kMostVectors; ++vectors) {
      const Index room = (shape.device.cpu.vector_registers - 1 - vectors) / vectors;
      for (Index rows = cell; rows <= std::min({shape.m(), room, kMostRows}); rows += cell) {
        for (Index short_rows = rows; short_rows > 0; short_rows -= cell) {
          const UnpackedTile tile({rows, vectors, short_rows}, shape);
          const auto covered =
              Index(tile.over_rows(shape.m(), [](Index height) { return double(height); }));
          if (covered == shape.m() && tile_cycles(shape, tile) < tile_cycles(shape, best))
            best = tile;
        }
      }
    }
    return best;
  }

  static Partition plan(const Shape& shape, const UnpackedTile& tile) {
    const DeviceInfo& device = shape.device;
    const Index m = shape.m();
    const Index n = shape.n();
    double cycles = rates::exact_product_cycles(device) + tile_cycles(shape, tile);
    if (!is_native(shape, shape.a)) {
      cycles += pack_cycles(shape, shape.a, m, shape.k(), Order::along_depth, tile.lanes);
    }
    if (packs_b(shape)) {
      cycles += pack_cycles(shape, shape.b, n, shape.k(), Order::along_outer, tile.lanes);
    }
    if (!finishes_in_registers(shape)) cycles += finish_cycles(shape, m, n, tile.lanes);
    return partition(
        shape, {m, n, m, n, [=](Index, Index) { return cycles; }, rates::unpacked_exposed(device)});
  }
};

}  // namespace

void offer_exact(Catalog<Shape>& catalog) { offer_whole(catalog, Exact{}); }

}  // namespace accy::matmul
