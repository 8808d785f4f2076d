// Register tiles on the FMA pipes, fed through double-buffered shared memory. They take every type.
#pragma once

#include "families/matmul/cuda/tiling.hpp"
#include "families/matmul/summation.hpp"

namespace accy::matmul {

struct Tiled {
  static constexpr bool kDecodes = true;

  Tiling tiling;
  int depth;
  int thread_rows;
  int thread_columns;

  std::string name() const { return formatted("{}x{}", tiling.name("tiled"), depth); }

  std::string unfit(const Shape& shape) const {
    if (shape.sum_bytes() == 8 && sums() > (tiling.is_gram() ? 48 : 32)) {
      return "has too few registers for 8-byte sums";
    }
    if (is_chained(shape) && sums() > 64) return "has too few registers for so long a sum";
    if (shape.has_quantized() && sums() > 64) return "has too few registers to decode";
    if (sums() > 64 && (shape.m() < tiling.rows || shape.n() <= tiling.columns / 2)) {
      return "needs 128 rows, and over 128 columns";
    }
    return tiling.unfit(shape);
  }

  Index slices(const Shape& shape) const { return cuda_slices(shape, tiling.count(shape)); }

  double predict(const Shape& shape) const {
    if (!shape.device.any_size) return time_of(shape, 0);
    // For each element of c that is stored alone, and could have been in a quad.
    constexpr double kLoneStoreInstructions = 2;
    const Shape general = for_any_size(shape);
    return time_of(general,
                   has_quads(shape.c) && !has_quads(general.c) ? kLoneStoreInstructions : 0);
  }

  void launch(const Shape& shape, Program& program) const {
    program.steps.emplace_back(shape.device.any_size ? launch_of(for_any_size(shape))
                                                     : launch_of(shape));
  }

  Shape for_any_size(Shape shape) const {
    if (shape.k() == 1 || !has_quads(shape.a) || !has_quads(shape.b) || !has_output_quads(shape)) {
      narrow({&shape.a, &shape.b, &shape.c});
    }
    // The totals of chains would double a large tile's registers.
    shape.chains_vary &= sums() <= 16;
    return shape;
  }

  double time_of(const Shape& shape, double storing) const {
    const auto k = double(round_up(shape.slice, depth));
    const auto loads = [](const Matrix& factor) {
      return is_quantized(factor.dtype) ? 12.0 : has_quads(factor) ? 2.0 : 6.0;
    };
    const double fetches =
        tiling.rows * loads(shape.a) + (tiling.outers() - tiling.rows) * loads(shape.b);
    // Lanes share the quads that they read, so each costs shared memory half of its bytes.
    const double reads = double(thread_rows + thread_columns) / kQuad;
    const double read_bytes = reads * kQuad * double(shape.sum_bytes()) / 2;
    // Blocks are read byte by byte and from many lines, through the path that shared memory uses.
    const auto decoding_bytes = [](const Matrix& factor) {
      return is_quantized(factor.dtype) ? 48.0 : 0.0;
    };
    const double decoded =
        tiling.rows * decoding_bytes(shape.a) + tiling.columns * decoding_bytes(shape.b);
    return fma_product_ns(
        shape, {.blocks = tiling.count(shape),
                .threads = threads(),
                .registers = registers(shape),
                .shared_bytes = 2 * depth * (tiling.outers() + 2 * kQuad) * shape.sum_bytes(),
                .instructions = k * (reads + fetches / threads()) +
                                sums() * (2 + storing + shape.finish_cost()) + 150,
                // A weight is decoded as soon as it is asked for, so nothing hides that wait.
                .round_trips = k / depth * (shape.has_quantized() ? 2 : 1),
                .multiplies = k * sums() * threads(),
                .shared_traffic = k * (read_bytes * threads() + decoded),
                .cache_traffic = k * tiling.loaded_bytes(shape)});
  }

  Launch launch_of(const Shape& shape) const {
    constexpr int kRegistersPerUnit = 1 << 16;
    // A lone column may be read in either order, and one kernel then serves all its strides.
    const auto order = [&](const Matrix& factor) {
      const bool is_lone =
          shape.k() == 1 && factor.form == Form::real && !is_quantized(factor.dtype);
      return shape.device.any_size && is_lone ? Order::along_depth : order_of(factor);
    };
    KernelBuilder kernel = fma_kernel(shape, "tiled.cu", order(shape.a), order(shape.b),
                                      /*stores_quads=*/true);
    tiling.describe(kernel);
    kernel.constant("kDepth", depth)
        .constant("kUnrolledDepths", is_crowded(shape) ? 2 : depth)
        .constant("kThreadRows", thread_rows)
        .constant("kThreadColumns", thread_columns)
        .constant("kResidentBlocks", kRegistersPerUnit / (threads() * registers(shape)));
    return kernel.launch({.blocks = tiling.count(shape), .threads = threads()});
  }

  int threads() const { return tiling.rows / thread_rows * (tiling.columns / thread_columns); }

  // Of a thread. A gram tile leaves out the squares of quads beyond the diagonal.
  int sums() const {
    return thread_rows * (tiling.is_gram() ? (thread_columns + kQuad) / 2 : thread_columns);
  }

  // The most that the compiler may use.
  int registers(const Shape& shape) const {
    const bool doubled = shape.sum_bytes() == 8 || (is_chained(shape) && sums() > 16);
    return doubled || sums() > 64 ? 255 : 128;
  }

  // Whether the sums and the stage on its way leave a thread few registers for the stage at hand.
  bool is_crowded(const Shape& shape) const {
    constexpr int kRoomyRegisters = 80;
    const int carried = may_chain(shape) ? sums() + kQuad : 0;  // high parts, and a quad of totals
    const int decoding = shape.has_quantized() ? 16 : 0;
    const int values = sums() + carried + decoding + tiling.outers() * depth / threads();
    return registers(shape) - values * shape.sum_bytes() / 4 < kRoomyRegisters;
  }
};

}  // namespace accy::matmul
