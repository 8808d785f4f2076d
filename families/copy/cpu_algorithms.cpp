#include "families/common/cpu_effort.hpp"
#include "families/copy/shape.hpp"

namespace accy::copying {
namespace {

// An ordinary store reads its line first.
double fetched_for_writing(const Shape& shape) {
  return shape.in_place ? 0 : shape.elements() * static_cast<double>(bytes_of(shape.types.back()));
}

Index lanes_of(const Shape& shape) {
  return shape.device.cpu.vector_bytes / std::max(shape.widest(), bytes_of(shape.accumulator()));
}

// To compute and store a row of that many elements, from inputs of which some are `strided`.
double row_cycles(const Shape& shape, Index columns, Index strided, bool stream) {
  const double each = 0.5 * static_cast<double>(shape.types.size()) + 0.4 * shape.cost();
  const Index lanes = lanes_of(shape);
  const Index steps = columns < 4 ? columns : ceil_div(columns, columns < lanes ? 4 : lanes);
  // Streaming pays only for whole lines, and a row's ends are partial ones.
  return each * static_cast<double>(steps) + 1.2 * static_cast<double>(strided * columns) +
         (stream ? 300 : 5);
}

// With the constants of kernels/cpu_row.hpp.
KernelBuilder row_kernel(const Shape& shape, std::string_view file, bool stream,
                         const std::function<Reading(int)>& read) {
  KernelBuilder builder = shape.kernel(file, read);
  builder.flag("kStream", stream).constant("kUnroll", shape.cost() < 10 ? 2 : 1);
  return builder;
}

struct CpuRows {
  bool vector = false;
  bool stream = false;

  std::string name() const { return !vector ? "general" : stream ? "vector_stream" : "vector"; }

  std::string unfit(const Shape& shape) const {
    if (!vector) return "";
    if (shape.step(shape.out()) != 1) return "needs rows that are contiguous in out";
    const bool only_gathers = !shape.formula && shape.reading(0) == Reading::strided;
    return only_gathers ? "needs rows that are contiguous or broadcast in x" : "";
  }

  CpuEffort effort(const Shape& shape) const {
    const auto columns = static_cast<double>(shape.columns());
    const double scalar = 0.75 * static_cast<double>(shape.types.size()) + 0.4 * shape.cost();
    const double row =
        vector ? row_cycles(shape, shape.columns(), shape.inputs_read(Reading::strided), stream)
               : 6 + scalar * columns;
    return {.cycles = row * shape.elements() / columns,
            .bytes = shape.traffic(kCacheLineBytes) + (stream ? 0 : fetched_for_writing(shape)),
            .cacheable = !stream};
  }
  // Where memory sets the time, the candidate that computes less is still a little ahead.
  double predict(const Shape& shape) const {
    return effort(shape).ns(shape.device) * (!vector ? 1.05 : stream ? 1.02 : 1);
  }

  Program lower(const Shape& shape) const {
    const int row_axis = shape.column_axis() - 1;
    const Index elements = shape.walk.count();
    const Index per_task =
        round_up(ceil_div(elements, effort(shape).tasks(shape.device)), kCacheLineBytes);
    return {{row_kernel(shape, "copy/kernels/cpu_rows.cpp", stream,
                        [&](int input) { return vector ? shape.reading(input) : Reading::strided; })
                 .flag("kVector", vector)
                 .index("elements", elements)
                 .index("per_task", per_task)
                 .index("tasks", ceil_div(elements, per_task))
                 .walk("plane", shape.plane(row_axis))
                 .padded_walk("planes", shape.walk.without(row_axis, shape.column_axis()))
                 .launch()}};
  }
};

struct CpuTranspose {
  static constexpr Index kMostStackBytes = 64 << 10;

  Index rows = 0;
  Index columns = 0;
  bool stream = false;

  std::string name() const {
    return formatted("transpose_{}x{}{}", rows, columns, stream ? "_stream" : "");
  }

  Index tile_bytes(const Shape& shape) const {
    return rows * columns * shape.widest() *
           shape.inputs_read(Reading::transposed, shape.transposed_axis());
  }

  std::string unfit(const Shape& shape) const {
    if (shape.transposed_axis() < 0)
      return "needs an input and out contiguous along different axes";
    return tile_bytes(shape) > kMostStackBytes ? "needs too much stack for its tiles" : "";
  }

  CpuEffort effort(const Shape& shape) const {
    const int axis = shape.transposed_axis();
    const Index tile_rows = std::min(rows, shape.walk.sizes[axis]);
    const Index tile_columns = std::min(columns, shape.columns());
    const bool in_blocks = tile_rows * shape.widest() >= 16 && tile_columns >= lanes_of(shape);
    const double staging = static_cast<double>(tile_rows * tile_columns *
                                               shape.inputs_read(Reading::transposed, axis)) *
                           (in_blocks ? 1.5 / static_cast<double>(lanes_of(shape)) : 1.5);
    const double mapping =
        static_cast<double>(tile_rows) *
        row_cycles(shape, tile_columns, shape.inputs_read(Reading::strided, axis), stream);
    const Index tiles = shape.tiles(rows, columns).count();
    // A tile's lines straddle its edges, and those are fetched twice.
    const double straddling =
        1 + kCacheLineBytes / 4.0 / static_cast<double>(rows * shape.widest());
    return {.cycles = static_cast<double>(tiles) * (40 + staging + mapping),
            .bytes = straddling * (shape.traffic(kCacheLineBytes, axis) +
                                   (stream ? 0 : fetched_for_writing(shape))),
            .cacheable = !stream,
            .pieces = tiles};
  }
  double predict(const Shape& shape) const { return effort(shape).ns(shape.device); }

  Program lower(const Shape& shape) const {
    const int axis = shape.transposed_axis();
    const Walk tiles = shape.tiles(rows, columns);
    return {{row_kernel(shape, "copy/kernels/cpu_transpose.cpp", stream,
                        [&](int input) { return shape.reading(input, axis); })
                 .constant("kTileRows", rows)
                 .constant("kTileColumns", columns)
                 .index("per_task", ceil_div(tiles.count(), effort(shape).tasks(shape.device)))
                 .walk("plane", shape.plane(axis))
                 .padded_walk("tiles", tiles)
                 .launch()}};
  }
};

}  // namespace

void offer_cpu_algorithms(Catalog<Shape>& catalog) {
  catalog.offer(CpuRows{.vector = true});
  catalog.offer(CpuRows{.vector = true, .stream = true});
  for (const Index side : {32, 64}) catalog.offer(CpuTranspose{side, side});
  catalog.offer(CpuRows{});
}

}  // namespace accy::copying
