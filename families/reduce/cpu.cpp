// The CPU's candidates.
#include "families/common/cpu_effort.hpp"
#include "families/common/short_rows.hpp"
#include "families/reduce/problem.hpp"

namespace accy::reducing {
namespace {

// Pieces of work enough for any machine's threads, and the elements that make one worth having.
constexpr Index kWantedItems = 64;
constexpr Index kLeastPartElements = 8192;

Index lanes_of(const Shape& shape) {
  return shape.device.cpu.vector_bytes / bytes_of(part_type(shape.accumulator()));
}
double combine_cycles(const Shape& shape) {
  return rates::reduce_load_cycles(shape.device) +
         rates::reduce_op_cycles(shape.device) * shape.combiner.combine.cost();
}

// With the elements of one total, and where they are cut.
KernelBuilder parted_kernel(const Shape& shape, std::string_view file, Parts parts,
                            BufferRef partials) {
  KernelBuilder builder = shape.kernel(file);
  builder.pointer("partials", "Acc", partials)
      .index("parts", parts.count)
      .index("span", parts.span)
      .index("length", shape.length())
      .index("run", shape.run())
      .index("step", shape.run_step())
      .padded_walk("runs", shape.reduced.without(shape.reduced.rank() - 1))
      .index("columns", shape.columns())
      .index("out_column", shape.column_step(Shape::kOut));
  return builder;
}

// One total after another. Without `vector` it takes any strides, and is the last resort.
struct CpuRows {
  // So that threads end together.
  static constexpr Index kMostPartElements = Index{1} << 20;

  bool vector = false;

  std::string name() const { return vector ? "rows" : "general"; }

  std::string unfit(const Shape& shape) const {
    if (!vector) return "";
    if (!shape.has_contiguous_runs()) return "needs a contiguous axis to total along";
    return shape.unfit_to_regroup();
  }

  static Parts parts(const Shape& shape) {
    const Index wanted = std::max(ceil_div(kWantedItems, shape.outputs()),
                                  ceil_div(shape.length(), kMostPartElements));
    return Parts::of(shape.length(), shape.regroups() ? wanted : 1, kLeastPartElements);
  }

  CpuEffort effort(const Shape& shape) const {
    const DeviceInfo& device = shape.device;

    const auto run = double(std::max<Index>(shape.run(), 1));
    const auto lanes = double(lanes_of(shape));
    const double shuffles = shape.combiner.commutative() ? 0 : rates::reduce_shuffle_cycles(device);
    // Joining the lanes costs about as much as three more vectors.
    const double by_vectors = rates::reduce_vector_run_cycles(device) +
                              (3 + run / lanes) * (combine_cycles(shape) + shuffles);
    const double by_elements = rates::reduce_scalar_run_cycles(device) +
                               run * (rates::reduce_scalar_cycles(device) + combine_cycles(shape));
    const double per_run = vector && run >= lanes ? by_vectors : by_elements;
    const double per_total = shape.reduced.rank() > 1 ? rates::reduce_walk_cycles(device) : 1;
    return {.cycles = shape.elements() / run * per_run + double(shape.outputs()) * per_total,
            .bytes = shape.traffic_along(kCacheLineBytes),
            .pieces = shape.outputs() * parts(shape).count,
            .least_shared_ns = kLeastSharedPassNs};
  }
  // Where memory sets the time, the candidate that computes less is still a little ahead.
  double predict(const Shape& shape) const {
    return effort(shape).ns(shape.device) *
           (vector ? 1 : rates::reduce_general_factor(shape.device));
  }

  Program lower(const Shape& shape) const {
    const Parts cuts = parts(shape);
    const Index items = shape.outputs() * cuts.count;
    Program program;
    const BufferRef partials =
        cuts.count == 1 ? shape.out : program.scratch(items * bytes_of(shape.accumulator()));
    const std::string_view file = is_complex(shape.accumulator())
                                      ? "reduce/kernels/cpu_in_order.cpp"
                                      : "reduce/kernels/cpu_rows.cpp";
    program.steps = {parted_kernel(shape, file, cuts, partials)
                         .flag("kVector", vector)
                         .index("x_column", shape.column_step(Shape::kX))
                         .padded_walk("rows", shape.kept.without(shape.kept.rank() - 1))
                         .index("items", items)
                         .index("per_task", ceil_div(items, effort(shape).tasks(shape.device)))
                         .launch()};
    return program;
  }
};

// Many totals of one short run each, one in each vector lane.
struct CpuLanes {
  static constexpr Index kLongest = 32;

  std::string name() const { return "lanes"; }

  static ShortRows runs(const Shape& shape) {
    return {shape.run(), shape.accumulator(), shape.column_step(Shape::kX) == shape.run()};
  }

  std::string unfit(const Shape& shape) const {
    if (!shape.has_contiguous_runs() || shape.length() != shape.run() || shape.run() > kLongest) {
      return formatted("needs totals of up to {} contiguous elements", kLongest);
    }
    if (shape.column_step(Shape::kOut) != 1) return "needs totals that are neighbours in out";
    return runs(shape).fit() ? "" : "needs real runs of over 16 bytes, or end to end";
  }

  CpuEffort effort(const Shape& shape) const {
    const DeviceInfo& device = shape.device;
    const Index singles = shape.columns() % lanes_of(shape);
    const Index groups = shape.columns() / lanes_of(shape);
    const double column =
        combine_cycles(shape) + rates::reduce_op_cycles(device) * (runs(shape).shuffles() + 1);
    const double single = rates::reduce_scalar_run_cycles(device) +
                          double(shape.run()) * rates::reduce_shuffle_cycles(device);
    const double line = rates::reduce_vector_run_cycles(device) +
                        double(groups * runs(shape).columns()) * column + double(singles) * single;
    return {.cycles = line * double(shape.outputs()) / double(shape.columns()),
            .bytes = shape.traffic_along(kCacheLineBytes),
            .pieces = ceil_div(shape.outputs(), lanes_of(shape)),
            .least_shared_ns = kLeastSharedPassNs};
  }
  double predict(const Shape& shape) const { return effort(shape).ns(shape.device); }

  Program lower(const Shape& shape) const {
    return {{shape.kernel("reduce/kernels/cpu_lanes.cpp")
                 .constant("kLength", runs(shape).whole() ? shape.run() : 0)
                 .index("length", shape.run())
                 .row_tasks(shape.kept, effort(shape).tasks(shape.device))
                 .launch()}};
  }
};

// Neighbouring totals, one in each vector lane. With `split`, the threads share their length.
struct CpuColumns {
  static constexpr Index kStripBytes = 16384;
  static constexpr Index kLeastPartRows = 64;
  // Narrower rows are worth taking several abreast.
  static constexpr Index kWideRowBytes = 512;

  bool split = false;

  std::string name() const { return split ? "columns_split" : "columns"; }

  static Index most_columns(const Shape& shape) {
    return kStripBytes / bytes_of(shape.accumulator());
  }
  // Equal strips, of whole cache lines.
  static Index strip(const Shape& shape) {
    const Index strips = ceil_div(shape.columns(), most_columns(shape));
    return std::min(shape.columns(), round_up(ceil_div(shape.columns(), strips), kCacheLineBytes));
  }
  static Walk strips(const Shape& shape) { return shape.kept.in_packs(strip(shape)); }
  static Index abreast(const Shape& shape) {
    const Index rows = kWideRowBytes / bytes_of(shape.accumulator()) / shape.columns();
    const bool packed = shape.combiner.commutative() && shape.run_step() == shape.columns();
    return packed ? std::max<Index>(rows, 1) : 1;
  }
  Parts parts(const Shape& shape) const {
    return Parts::of(shape.length(), split ? ceil_div(kWantedItems, strips(shape).count()) : 1,
                     std::max(kLeastPartRows, 4 * kLeastPartElements / strip(shape)));
  }

  std::string unfit(const Shape& shape) const {
    if (!shape.has_contiguous_columns()) return "needs totals that are neighbours in x";
    if (!split) return "";
    return parts(shape).count == 1 ? "needs few totals, and long ones" : shape.unfit_to_regroup();
  }

  CpuEffort effort(const Shape& shape) const {
    const DeviceInfo& device = shape.device;

    const Index together = shape.run() >= 4 * abreast(shape) ? abreast(shape) : 1;
    const Index width = together * strip(shape);
    const Index steps = width < lanes_of(shape) ? width : ceil_div(width, lanes_of(shape));
    const double per_row =
        rates::reduce_strip_row_cycles(device) +
        double(steps) * (rates::reduce_strip_vector_cycles(device) + combine_cycles(shape));
    const Index items = strips(shape).count() * parts(shape).count;
    const double runs = shape.elements() / double(shape.run() * strip(shape));
    const double adding = shape.elements() / double(width) * per_row;
    const double per_item = rates::reduce_strip_cycles(device) + 3 * per_row;
    return {
        .cycles = adding + rates::reduce_strip_run_cycles(device) * runs + double(items) * per_item,
        .bytes = shape.traffic_across(kCacheLineBytes) +
                 (split ? double(2 * items * pitch_bytes(shape)) : 0),
        .pieces = items,
        .least_shared_ns = kLeastSharedPassNs};
  }
  double predict(const Shape& shape) const { return effort(shape).ns(shape.device); }

  // No two parts share a line.
  static Index pitch_bytes(const Shape& shape) {
    return round_up(strip(shape) * bytes_of(shape.accumulator()), 2 * kCacheLineBytes);
  }

  Program lower(const Shape& shape) const {
    const Parts cuts = parts(shape);
    const Index items = strips(shape).count() * cuts.count;
    Program program;
    const BufferRef partials = split ? program.scratch(items * pitch_bytes(shape)) : shape.out;
    program.steps = {
        parted_kernel(shape, "reduce/kernels/cpu_columns.cpp", cuts, partials)
            .flag("kProductInParts", split && shape.combiner.is_float_product())
            .constant("kStrip", most_columns(shape))
            .constant("kWideRow", kWideRowBytes / bytes_of(shape.accumulator()))
            .index("strip", strip(shape))
            .index("abreast", abreast(shape))
            .index("pitch", split ? pitch_bytes(shape) / bytes_of(shape.accumulator()) : 0)
            .padded_walk("strips", strips(shape))
            .index("per_task", ceil_div(items, effort(shape).tasks(shape.device)))
            .launch()};
    return program;
  }
};

}  // namespace

void offer_cpu_algorithms(Catalog<Shape>& catalog) {
  catalog.offer(CpuRows{.vector = true});
  catalog.offer(CpuLanes{});
  catalog.offer(CpuColumns{});
  catalog.offer(CpuColumns{.split = true});
  catalog.offer(CpuRows{});
}

}  // namespace accy::reducing
