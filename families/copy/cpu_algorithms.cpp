#include <cstdlib>

#include "families/common/cpu_effort.hpp"
#include "families/copy/shape.hpp"

namespace accy::copying {
namespace {

// An ordinary store reads its line first.
double fetched_for_writing(const Shape& shape) {
  return shape.elements() * static_cast<double>(bytes_of(shape.out_type));
}

struct CpuRows {
  bool vector = false;
  bool stream = false;

  std::string name() const { return !vector ? "general" : stream ? "vector_stream" : "vector"; }

  std::string unfit(const Shape& shape) const {
    const Axis columns = shape.columns();
    if (vector && (columns.out_stride != 1 || std::abs(columns.x_stride) > 1)) {
      return "needs rows that are contiguous in out, and contiguous or broadcast in x";
    }
    return "";
  }

  CpuEffort effort(const Shape& shape) const {
    const Index columns = shape.columns().size;
    const Index lanes = vector ? shape.device.cpu.vector_bytes / shape.widest() : 1;
    // Streaming pays only for whole lines, and a row's ends are partial ones.
    const Index steps = columns / lanes + columns % lanes + (stream ? 200 : 4);
    return {.cycles =
                1.5 * shape.elements() * static_cast<double>(steps) / static_cast<double>(columns),
            .bytes = shape.traffic(kCacheLineBytes) + (stream ? 0 : fetched_for_writing(shape)),
            .cacheable = !stream};
  }
  double predict(const Shape& shape) const { return effort(shape).ns(shape.device); }

  Program lower(const Shape& shape) const {
    const Planes planes = shape.planes(shape.walk.rank() - 2);
    const Index per_task = ceil_div(shape.walk.count(), effort(shape).tasks(shape.device));
    return {{shape.kernel("copy/kernels/cpu_rows.cpp")
                 .flag("kVector", vector)
                 .flag("kStream", stream)
                 .constant("kStep", vector ? planes.columns.x_stride : 1)
                 .index("per_task", round_up(per_task, kCacheLineBytes))
                 .index("rows", planes.rows.size)
                 .index("x_row", planes.rows.x_stride)
                 .index("out_row", planes.rows.out_stride)
                 .index("columns", planes.columns.size)
                 .index("x_column", planes.columns.x_stride)
                 .index("out_column", planes.columns.out_stride)
                 .walk("planes", planes.walk)
                 .launch()}};
  }
};

struct CpuTranspose {
  Index tile = 0;

  std::string name() const { return formatted("transpose_{}", tile); }

  std::string unfit(const Shape& shape) const {
    return shape.transposed_axis() ? "" : "needs x and out contiguous along different axes";
  }

  CpuEffort effort(const Shape& shape) const {
    const Planes planes = shape.planes(*shape.transposed_axis());
    const Index side = std::min<Index>(8, shape.device.cpu.vector_bytes / shape.widest());
    const auto whole = [&](Index size) {
      return static_cast<double>(size - size % side) / static_cast<double>(size);
    };
    const double in_squares = whole(planes.rows.size) * whole(planes.columns.size);
    const Index tiles = planes.walk.count() * ceil_div(planes.rows.size, tile) *
                        ceil_div(planes.columns.size, tile);
    const Index element_bytes = bytes_of(shape.in_type) + bytes_of(shape.out_type);
    const double spills = tile * tile * element_bytes > shape.device.cpu.l1_bytes ? 1.2 : 1;
    // A tile's lines straddle its edges, and those are fetched twice.
    const double straddling = 1 + kCacheLineBytes / 2.0 / static_cast<double>(tile * element_bytes);
    return {.cycles = 40 * static_cast<double>(tiles) +
                      spills * shape.elements() *
                          (in_squares * 4 / static_cast<double>(side) + (1 - in_squares) * 1.5),
            .bytes = spills * straddling *
                     (shape.elements() * static_cast<double>(element_bytes) +
                      fetched_for_writing(shape))};
  }
  double predict(const Shape& shape) const { return effort(shape).ns(shape.device); }

  Program lower(const Shape& shape) const {
    const Planes planes = shape.planes(*shape.transposed_axis());
    return {{shape.kernel("copy/kernels/cpu_transpose.cpp")
                 .constant("kTile", tile)
                 .index("tasks", effort(shape).tasks(shape.device))
                 .index("rows", planes.rows.size)
                 .index("out_row", planes.rows.out_stride)
                 .index("columns", planes.columns.size)
                 .index("x_column", planes.columns.x_stride)
                 .walk("planes", planes.walk)
                 .launch()}};
  }
};

}  // namespace

void offer_cpu_algorithms(Catalog<Shape>& catalog) {
  catalog.offer(CpuRows{.vector = true});
  catalog.offer(CpuRows{.vector = true, .stream = true});
  for (const Index tile : {32, 64}) catalog.offer(CpuTranspose{tile});
  catalog.offer(CpuRows{});
}

}  // namespace accy::copying
