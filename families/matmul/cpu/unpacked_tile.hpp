// A register tile fitted to the rows of b, for the algorithms that read b where it lies.
#pragma once

#include "families/matmul/cpu/cost.hpp"
#include "families/matmul/cpu/launch.hpp"

namespace accy::matmul {

struct UnpackedTile : RegisterTile {
  Index lanes;

  UnpackedTile(RegisterTile tile, const Shape& shape)
      : RegisterTile(tile), lanes(lanes_within(shape, shape.n())) {
    if (!shape.device.any_size) {
      vectors = std::min(vectors, ceil_div(shape.n(), lanes));
    } else if (lanes < lanes_of(shape)) {
      vectors = std::min<Index>(vectors, 2);  // which cover any row that narrows them so
    }
  }

  Index columns() const { return vectors * lanes; }

  static std::string unfit(const Shape& shape) {
    if (shape.k() == 0) return unless_k(shape);
    return order_of(shape.b) == Order::along_outer ? "" : "needs contiguous rows of b";
  }

  // For one step along k, if the FMAs need not wait for each other.
  double step_cycles(const Shape& shape, Index height, double loads) const {
    return std::max(double(height * vectors) * fma_cycles(shape), loads / kLoadsPerCycle) +
           rates::unpacked_load_cycles(shape.device) * loads;
  }

  CpuVariant variant(const Shape& shape, std::string_view file) const {
    const Order a = order_of(shape.a) == Order::along_depth ? Order::along_depth : Order::strided;
    return {file, a, Order::along_outer, lanes, *this};
  }

  // For NextProduct in kernels/cpu/unpacked.hpp.
  void look_ahead(KernelBuilder& kernel, const Shape& shape, const Partition& cut) const {
    // The hardware's prefetcher keeps up with matrices that are smaller than this.
    constexpr Index kLeastBytes = 4096;
    constexpr Index kMostLines = 32;
    // A smaller problem stays in the L2 of any processor, so its kernel has no code for this.
    constexpr double kLeastL2Bytes = 256 << 10;
    const auto tiles =
        Index(over_rows(shape.m(), [](Index) { return 1.0; })) * ceil_div(shape.n(), columns());
    const auto lines = [&](const Matrix& matrix) -> Index {
      const Index stride = matrix.batch_strides[shape.batch.size() - 1];
      const Index bytes = stride * bytes_of(matrix.dtype);
      if (bytes < kLeastBytes || stride > 2 * matrix.rows * matrix.columns) return 0;
      return std::min(ceil_div(bytes, tiles * kCacheLineBytes), kMostLines);
    };
    const bool may_help =
        shape.bytes() > kLeastL2Bytes && lines(shape.a) + lines(shape.b) + lines(shape.c) > 0;
    kernel.flag("kMayLookAhead", may_help || shape.device.any_size);
    if (!may_help && !shape.device.any_size) return;
    kernel
        .variable_index("looks_ahead",
                        may_help && exceeds_l2(shape) && cut.blocks == shape.batches() ? 1 : 0)
        .index("a_lines", lines(shape.a))
        .index("b_lines", lines(shape.b))
        .index("c_lines", lines(shape.c));
  }
};

}  // namespace accy::matmul
