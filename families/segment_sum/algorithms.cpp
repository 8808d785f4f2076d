#include "families/segment_sum/algorithms.hpp"

#include <cstdlib>
#include <numeric>

#include "families/common/combiner.hpp"
#include "families/common/cpu_effort.hpp"
#include "families/common/cuda_effort.hpp"
#include "families/common/kernel_builder.hpp"
#include "families/common/types.hpp"

namespace accy::segments {
namespace {

// The offsets are data, so every prediction takes the segments to be equally long.
struct Shape {
  explicit Shape(const Request& request)
      : device(request.device),
        x(request.operands[0]),
        offsets(request.operands[1]),
        out(request.operands[2]),
        // Kernels pad with the identity, and 0 + -0 would lose the sign.
        combiner("sum", "-0", x.dtype, out.dtype) {
    const Dims strides[] = {without_axis(out.strides, 0), without_axis(x.strides, 0)};
    columns = fold(without_axis(x.shape, 0), strides);
    std::swap(columns.strides[0], columns.strides[1]);
  }

  DeviceInfo device;
  Operand x;
  Operand offsets;
  Operand out;
  Combiner combiner;
  Walk columns;  // over one row, in x and out

  Index rows() const { return x.shape[0]; }
  Index segments() const { return out.shape[0]; }
  Index mean_length() const { return ceil_div(rows(), segments()); }
  double sums() const { return static_cast<double>(out.size()); }
  DType accumulator() const { return arithmetic_type(combiner.accumulator); }

  // The innermost axis of a row.
  Index width() const { return columns.sizes[columns.rank() - 1]; }
  Index column_step(int tensor) const { return columns.strides[tensor][columns.rank() - 1]; }
  bool has_contiguous_columns() const { return width() > 1 && column_step(0) == 1; }
  bool has_contiguous_segments() const { return x.strides[0] == 1; }
  // Whether the contiguous axis always starts on 16 bytes.
  bool aligned() const {
    Dims strides = columns.strides[0];
    if (!has_contiguous_columns()) strides.push_back(1);
    const Index across = row_alignment(x, 0, strides);
    return (has_contiguous_columns() ? std::gcd(across, x.strides[0]) : across) *
               bytes_of(x.dtype) >=
           16;
  }

  // For accesses that are `step` elements apart.
  double traffic(Index step, Index line) const {
    return static_cast<double>(x.size()) *
               static_cast<double>(std::min(std::abs(step) * bytes_of(x.dtype), line)) +
           static_cast<double>(out.size() * bytes_of(out.dtype) +
                               segments() * bytes_of(offsets.dtype));
  }

  ProblemKey key() const {
    const std::string_view layout = has_contiguous_columns()    ? "columns"
                                    : has_contiguous_segments() ? "segments"
                                                                : "strided";
    return {.operation = formatted("out={} offsets={} layout={} aligned={:d}", out.dtype,
                                   offsets.dtype, layout, device.is_cuda() && aligned()),
            .dtype = x.dtype,
            .extents = {segments(), mean_length(), columns.count()},
            .weights = {1, 1, 1}};
  }

  KernelBuilder kernel(std::string_view file) const {
    KernelBuilder builder(device, file);
    combiner.define_in(builder);
    builder.type("In", x.dtype)
        .type("Number", offsets.dtype)
        .type("Out", out.dtype)
        .flag("kAssociative", true)
        .flag("kProductInParts", false)
        .pointer("x", "const In", BufferRef::of_operand(0))
        .pointer("offsets", "const Number", BufferRef::of_operand(1))
        .pointer("out", "Out", BufferRef::of_operand(2))
        .index("rows", rows())
        .index("segments", segments())
        .index("x_row", x.strides[0])
        .index("out_row", out.strides[0])
        .index("out_column", column_step(1));
    return builder;
  }
};

struct CpuSegments {
  // As in kernels/cpu_segments.cpp.
  enum class Method { along, across, elements };
  static constexpr Index kStripBytes = 8192;

  Method method = Method::elements;

  std::string name() const {
    return method == Method::along ? "rows" : method == Method::across ? "columns" : "general";
  }

  std::string unfit(const Shape& shape) const {
    if (method == Method::along && !shape.has_contiguous_segments()) {
      return "needs x contiguous along its first axis";
    }
    const bool lacks_columns = method == Method::across && !shape.has_contiguous_columns();
    return lacks_columns ? "needs rows of several contiguous elements" : "";
  }

  Index strip(const Shape& shape) const {
    return method == Method::across ? kStripBytes / bytes_of(shape.accumulator()) : 1;
  }
  Walk strips(const Shape& shape) const { return shape.columns.in_packs(strip(shape)); }

  CpuEffort effort(const Shape& shape) const {
    const Index lanes = shape.device.cpu.vector_bytes / bytes_of(shape.accumulator());
    const auto length = static_cast<double>(shape.mean_length());
    const Index steps = shape.width() < lanes ? shape.width() : ceil_div(shape.width(), lanes);
    // The end of a segment is a mispredicted branch.
    const double per_sum =
        method == Method::across
            ? (50 + (length + 2) * static_cast<double>(1 + steps)) /
                  static_cast<double>(shape.width())
            : 20 + length / static_cast<double>(method == Method::along ? lanes : 1);
    return {
        .cycles = shape.sums() * per_sum,
        .bytes = shape.traffic(method == Method::across ? 1 : shape.x.strides[0], kCacheLineBytes),
        .pieces = shape.segments() * strips(shape).count(),
        .least_shared_ns = kLeastSharedPassNs};
  }
  // Where memory sets the time, the candidate that computes less is still a little ahead.
  double predict(const Shape& shape) const {
    return effort(shape).ns(shape.device) * (method == Method::elements ? 1.05 : 1);
  }

  Program lower(const Shape& shape) const {
    const Index tasks = effort(shape).tasks(shape.device);
    const Index groups = std::min(tasks, shape.segments());
    return {{shape.kernel("segment_sum/kernels/cpu_segments.cpp")
                 .constant("kMethod", static_cast<Index>(method))
                 .constant("kStrip", strip(shape))
                 .index("groups", groups)
                 .index("strips_per_task", ceil_div(strips(shape).count(), tasks / groups))
                 .index("width", shape.width())
                 .padded_walk("strips", strips(shape))
                 .launch()}};
  }
};

struct CudaTeams {
  static constexpr Index kLoadsInFlight = 4;

  Index team = 1;  // threads for each segment

  std::string name() const { return team == 1 ? "thread" : team == 32 ? "warp" : "block"; }
  static std::string unfit(const Shape& /*shape*/) { return ""; }

  // The team's lanes that take neighbouring columns; the others take neighbouring rows. It decides
  // the last bits, so alignment has no say in it.
  Index across(const Shape& shape) const {
    if (team == 1 || !shape.has_contiguous_columns()) return 1;
    return team > 32 && shape.width() >= 64 ? 32 : 4;
  }
  bool packs_along(const Shape& shape) const {
    return team > 1 && !shape.has_contiguous_columns() && shape.has_contiguous_segments();
  }
  // At most 32 bytes of sums in a thread.
  Index width(const Shape& shape) const {
    const Index most = std::min(16 / bytes_of(shape.x.dtype), 32 / bytes_of(shape.accumulator()));
    const bool whole = shape.has_contiguous_columns() && shape.width() % most == 0;
    return packs_along(shape) || (whole && shape.aligned()) ? most : 1;
  }
  Walk packs(const Shape& shape) const {
    Walk walk = shape.columns.in_packs(packs_along(shape) ? 1 : width(shape));
    walk.strides.pop_back();
    return walk;
  }

  CudaEffort effort(const Shape& shape) const {
    const Index rows_at_once = team / across(shape) * (packs_along(shape) ? width(shape) : 1);
    const double rounds = waves(shape.mean_length(), rows_at_once * kLoadsInFlight);
    const Index teams = shape.segments() * ceil_div(packs(shape).count(), across(shape));
    const auto lanes = static_cast<double>(width(shape));
    const Index step = shape.has_contiguous_columns() ? 1 : shape.x.strides[0];
    // A thread alone in its segment is not coalesced with its neighbours.
    const bool scattered = team == 1 && shape.columns.count() == 1 && shape.mean_length() > 8;
    return {.blocks = ceil_div(teams * team, CudaEffort::kThreads),
            .bytes = shape.traffic(step, kCudaSectorBytes) * (scattered ? 2 : 1),
            .instructions =
                50 + rounds * kLoadsInFlight * (6 + 2 * lanes) + (team > 1 ? 12 * lanes : 0),
            .round_trips = 1 + rounds};
  }
  double predict(const Shape& shape) const { return effort(shape).ns(shape.device); }

  Program lower(const Shape& shape) const {
    return {{shape.kernel("segment_sum/kernels/cuda_teams.cu")
                 .constant("kThreads", CudaEffort::kThreads)
                 .constant("kTeam", team)
                 .constant("kAcross", across(shape))
                 .constant("kWidth", width(shape))
                 .constant("kUnroll", kLoadsInFlight)
                 .flag("kAlong", packs_along(shape))
                 .flag("kAligned", width(shape) == 1 || shape.aligned())
                 .index("offsets_step", shape.offsets.strides[0])
                 .padded_walk("packs", packs(shape))
                 .host()
                 .launch(effort(shape).geometry())}};
  }
};

}  // namespace

Problem make_problem(const Request& request) {
  const Shape shape(request);
  Catalog<Shape> catalog(shape, shape.key());
  if (request.device.is_cuda()) {
    for (const Index team : {CudaEffort::kThreads, 32, 1}) catalog.offer(CudaTeams{team});
  } else {
    using enum CpuSegments::Method;
    for (const auto method : {along, across, elements}) catalog.offer(CpuSegments{method});
  }
  return catalog.take();
}

}  // namespace accy::segments
