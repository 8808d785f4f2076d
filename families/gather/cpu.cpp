#include "families/common/cpu_effort.hpp"
#include "families/gather/problem.hpp"

namespace accy::gathering {
namespace {

constexpr std::string_view kNeedsRows = "needs contiguous rows that one index selects whole";

struct CpuRows {
  bool vector = false;
  bool stream = false;

  std::string name() const { return !vector ? "general" : stream ? "rows_stream" : "rows"; }

  std::string unfit(const Shape& shape) const {
    return std::string(vector && !shape.moves_rows() ? kNeedsRows : "");
  }

  CpuEffort effort(const Shape& shape) const {
    const auto columns = static_cast<double>(shape.columns());
    const double lanes = shape.device.cpu.vector_bytes / static_cast<double>(shape.widest());
    // Streaming pays only for whole lines, and a row's ends are partial ones.
    const double row = vector ? columns / lanes + (stream ? 300 : 8) : 8 + 2.5 * columns;
    // An ordinary store reads its line first.
    const double fetched = shape.elements() * static_cast<double>(bytes_of(shape.out_type));
    return {.cycles = row * shape.elements() / columns,
            .bytes = shape.traffic(kCacheLineBytes) + (stream ? 0 : fetched),
            .cacheable = !stream,
            .least_shared_ns = kLeastSharedPassNs};
  }
  // Where memory sets the time, the candidate that computes less is still a little ahead.
  double predict(const Shape& shape) const {
    return effort(shape).ns(shape.device) * (vector ? 1 : 1.05);
  }

  Program lower(const Shape& shape) const {
    const int row_axis = shape.column_axis() - 1;
    const Index elements = shape.walk.count();
    const Index per_task =
        round_up(ceil_div(elements, effort(shape).tasks(shape.device)), kCacheLineBytes);
    return {{shape.kernel("gather/kernels/cpu/rows.cpp")
                 .flag("kVector", vector)
                 .flag("kStream", stream)
                 .index("axis", shape.axis)
                 .index("index_count", shape.index_count)
                 .index("elements", elements)
                 .index("per_task", per_task)
                 .index("tasks", ceil_div(elements, per_task))
                 .walk("plane", shape.walk.plane(row_axis))
                 .padded_walk("planes", shape.walk.without(row_axis, shape.column_axis()))
                 .launch()}};
  }
};

}  // namespace

std::string CudaPacks::name() const { return vector ? formatted("rows_x{}", unroll) : "general"; }

std::string CudaPacks::unfit(const Shape& shape) const {
  if (!vector || shape.moves_packs()) return "";
  return formatted("{}, in aligned packs of {} elements", kNeedsRows, width(shape));
}

CudaEffort CudaPacks::effort(const Shape& shape) const {
  const Index per_pack = 24 + Index{25} * (shape.walk.rank() - 1) + width(shape);
  return {.blocks = ceil_div(shape.walk.count() / width(shape), CudaEffort::kThreads * unroll),
          .bytes = shape.traffic(kCudaSectorBytes),
          .instructions = static_cast<double>(unroll * per_pack),
          .round_trips = 2};
}

Program CudaPacks::lower(const Shape& shape) const {
  Walk packs = shape.walk.in_packs(width(shape));
  packs.strides.pop_back();
  KernelBuilder builder = shape.kernel("gather/kernels/cuda/packs.cu");
  if (!skips_bad) builder.index("axis", shape.axis).host();
  return {{builder.constant("kThreads", CudaEffort::kThreads)
               .constant("kUnroll", unroll)
               .constant("kWidth", width(shape))
               .flag("kSkipsBad", skips_bad)
               .padded_walk("packs", packs)
               .launch(effort(shape).geometry())}};
}

void offer_algorithms(Catalog<Shape>& catalog) {
  if (catalog.shape().device.is_cuda()) {
    for (const Index unroll : {1, 4}) catalog.offer(CudaPacks{.vector = true, .unroll = unroll});
    catalog.offer(CudaPacks{});
    return;
  }
  for (const bool stream : {false, true}) catalog.offer(CpuRows{.vector = true, .stream = stream});
  catalog.offer(CpuRows{});
}

}  // namespace accy::gathering
