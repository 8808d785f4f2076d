// The CPU's candidates for Gather and Compact.
#include "families/common/cpu_effort.hpp"
#include "families/gather/kernels/row_layout.hpp"
#include "families/gather/problem.hpp"

namespace accy::gathering {
namespace {

// Gathers row by row: in vectors where one index selects a whole row, or else element by element.
struct CpuRows {
  bool vector = false;
  bool stream = false;

  std::string name() const { return !vector ? "general" : stream ? "rows_stream" : "rows"; }

  std::string unfit(const GatherShape& shape) const {
    if (stream && is_quantized(shape.in_type)) return "takes no quantised x";
    return std::string(vector && !shape.moves_rows() ? kNeedsRows : "");
  }

  CpuEffort effort(const GatherShape& shape) const {
    const auto columns = double(shape.columns());
    const double lanes = shape.device.cpu.vector_bytes / double(shape.widest());
    const double start =
        (stream ? rates::copy_streamed_row_cycles : rates::gather_row_cycles)(shape.device);
    const double moves = vector ? rates::gather_vector_cycles(shape.device) * columns / lanes
                                : rates::gather_element_cycles(shape.device) * columns;
    // An ordinary store reads its line first.
    const double fetched = shape.elements() * double(bytes_of(shape.out_type));
    return {.cycles = (start + moves) * shape.elements() / columns,
            .bytes = shape.traffic(kCacheLineBytes) + (stream ? 0 : fetched),
            .cacheable = !stream,
            .least_shared_ns = kLeastSharedPassNs};
  }
  double predict(const GatherShape& shape) const {
    return effort(shape).ns(shape.device) * (vector ? 1 : rates::copy_scalar_factor(shape.device));
  }

  Program lower(const GatherShape& shape) const {
    return {{shape.kernel("gather/kernels/cpu/rows.cpp")
                 .flag("kVector", vector)
                 .flag("kStream", stream)
                 .index("axis", shape.axis)
                 .index("index_count", shape.index_count)
                 .row_tasks(shape.walk, effort(shape).tasks(shape.device))
                 .launch()}};
  }
};

// Compacts a chunk of rows in each task.
struct CpuChunks {
  using enum RowLayout;

  RowLayout layout = strided;

  std::string name() const {
    return layout == one_element ? "elements" : layout == contiguous ? "rows" : "general";
  }

  std::string unfit(const CompactShape& shape) const {
    if (layout == one_element && shape.row.count() != 1) return std::string(kNeedsElements);
    return layout == contiguous && !shape.has_contiguous_rows() ? "needs contiguous rows" : "";
  }

  double row_cycles(const CompactShape& shape) const {
    const DeviceInfo& device = shape.device;
    if (layout == one_element) return rates::compact_element_cycles(device);
    const double moved = CompactShape::kKeptShare * double(shape.row.count());
    if (layout == strided) {
      return rates::compact_strided_row_cycles(device) +
             rates::compact_strided_element_cycles(device) * moved;
    }
    const Index lanes = device.cpu.vector_bytes / bytes_of(shape.out_type);
    return rates::compact_row_cycles(device) +
           rates::gather_vector_cycles(device) * moved / double(lanes);
  }

  CpuEffort effort(const CompactShape& shape) const {
    return {.cycles = row_cycles(shape) * double(shape.rows()),
            .bytes = shape.traffic(),
            .pieces = std::max<Index>(shape.rows(), 1),
            .least_shared_ns = kLeastSharedPassNs};
  }
  double predict(const CompactShape& shape) const {
    return effort(shape).ns(shape.device) *
           (layout == strided ? rates::copy_scalar_factor(shape.device) : 1);
  }

  Program lower(const CompactShape& shape) const {
    const Index tasks = effort(shape).tasks(shape.device);
    Program program;
    program.steps = {
        shape.kernel("gather/kernels/cpu/compact.cpp")
            .type("In", shape.in_type)
            .type("Out", shape.out_type)
            .include("gather/kernels/row_layout.hpp")
            .enumerator("kRowLayout", "accy::gathering::RowLayout", layout)
            .pointer("x", "const In", BufferRef::of_operand(0))
            .pointer("out", "Out", BufferRef::of_operand(2))
            .pointer("starts", "Index", program.scratch((tasks + 1) * Index{sizeof(Index)}))
            .index("tasks", tasks)
            .index("chunk", ceil_div(shape.rows(), tasks))
            .index("out_row", shape.out.strides[0])
            .index("columns", shape.columns())
            .index("x_column", shape.step(0))
            .index("out_column", shape.step(1))
            .padded_walk("runs", shape.row.without(shape.row.rank() - 1))
            .launch()};
    return program;
  }
};

}  // namespace

void offer_cpu_algorithms(Catalog<GatherShape>& catalog) {
  for (const bool stream : {false, true}) catalog.offer(CpuRows{.vector = true, .stream = stream});
  catalog.offer(CpuRows{});
}

void offer_cpu_algorithms(Catalog<CompactShape>& catalog) {
  using enum RowLayout;
  for (const RowLayout layout : {one_element, contiguous, strided})
    catalog.offer(CpuChunks{layout});
}

}  // namespace accy::gathering
