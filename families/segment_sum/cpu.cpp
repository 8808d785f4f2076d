// The CPU's candidates.
#include "families/common/cpu_effort.hpp"
#include "families/segment_sum/problem.hpp"

namespace accy::segments {
namespace {

// Vectors lie along a segment or across the columns, or single elements are joined.
enum class Method { along, across, elements };

// Why the elements of one column are joined by a plain loop; empty if they are joined in groups.
std::string_view why_by_loop(const Shape& shape) {
  return shape.combiner.is_float_product() ? "takes no floating product" : shape.in_order;
}

struct CpuSegments {
  static constexpr Index kStripBytes = 8192;

  Method method = Method::elements;

  std::string name() const {
    return method == Method::along ? "rows" : method == Method::across ? "columns" : "general";
  }

  std::string unfit(const Shape& shape) const {
    if (method == Method::along && !shape.has_contiguous_segments()) {
      return "needs x contiguous along its first axis";
    }
    if (method == Method::along) return std::string(why_by_loop(shape));
    const bool lacks_columns = method == Method::across && !shape.has_contiguous_columns();
    return lacks_columns ? "needs rows of several contiguous elements" : "";
  }

  Index strip(const Shape& shape) const {
    return method == Method::across ? kStripBytes / bytes_of(shape.accumulator()) : 1;
  }
  Walk strips(const Shape& shape) const { return shape.columns.in_packs(strip(shape)); }

  CpuEffort effort(const Shape& shape) const {
    const Index lanes = shape.device.cpu.vector_bytes / bytes_of(part_type(shape.accumulator()));
    const auto length = double(shape.mean_length());
    const Index steps = shape.width() < lanes ? shape.width() : ceil_div(shape.width(), lanes);
    // The end of a segment is a mispredicted branch.
    const double per_strip =
        rates::segment_strip_cycles(shape.device) + (length + 2) * double(1 + steps);
    const double per_run = rates::segment_run_cycles(shape.device) +
                           length / double(method == Method::along ? lanes : 1);
    const double per_sum = method == Method::across ? per_strip / double(shape.width()) : per_run;
    return {
        .cycles = shape.sums() * per_sum,
        .bytes = shape.traffic(method == Method::across ? 1 : shape.x.strides[0], kCacheLineBytes),
        .pieces = shape.segments() * strips(shape).count(),
        .least_shared_ns = kLeastSharedPassNs};
  }
  // Where memory sets the time, the candidate that computes less is still a little ahead.
  double predict(const Shape& shape) const {
    return effort(shape).ns(shape.device) *
           (method == Method::elements ? rates::segment_general_factor(shape.device) : 1);
  }

  Program lower(const Shape& shape) const {
    const Index tasks = effort(shape).tasks(shape.device);
    const Index groups = std::min(tasks, shape.segments());
    const std::string_view file = method == Method::across ? "segment_sum/kernels/cpu_strips.cpp"
                                  : why_by_loop(shape).empty()
                                      ? "segment_sum/kernels/cpu_runs.cpp"
                                      : "segment_sum/kernels/cpu_in_order.cpp";
    return {{shape.kernel(file)
                 .flag("kContiguous", method == Method::along)
                 .flag("kAssociative", shape.in_order.empty())
                 .flag("kProductInParts", false)
                 .constant("kStrip", strip(shape))
                 .index("groups", groups)
                 .index("strips_per_task", ceil_div(strips(shape).count(), tasks / groups))
                 .index("width", shape.width())
                 .padded_walk("strips", strips(shape))
                 .launch()}};
  }
};

}  // namespace

void offer_cpu_algorithms(Catalog<Shape>& catalog) {
  using enum Method;
  for (const auto method : {along, across, elements}) catalog.offer(CpuSegments{method});
}

}  // namespace accy::segments
