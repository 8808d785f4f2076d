#include <cstdlib>
#include <numeric>

#include "families/common/cpu_effort.hpp"
#include "families/copy/moving.hpp"
#include "families/gather/shape.hpp"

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
    Walk plane;
    plane.append(row_axis < 0 ? 1 : shape.walk.sizes[row_axis],
                 shape.walk.steps(std::max(row_axis, 0)));
    plane.append(shape.columns(), shape.walk.steps(shape.column_axis()));
    return {{shape.kernel("gather/kernels/cpu_rows.cpp")
                 .flag("kVector", vector)
                 .flag("kStream", stream)
                 .index("axis", shape.axis)
                 .index("index_count", shape.index_count)
                 .index("elements", elements)
                 .index("per_task", per_task)
                 .index("tasks", ceil_div(elements, per_task))
                 .walk("plane", plane)
                 .padded_walk("planes", shape.walk.without(row_axis, shape.column_axis()))
                 .launch()}};
  }
};

}  // namespace

Shape::Shape(DeviceInfo device_info, std::span<const Operand> operands, int gathered_axis)
    : device(std::move(device_info)),
      in_type(operands[kX].dtype),
      index_type(operands[kIndices].dtype),
      out_type(operands[kOut].dtype),
      axis(gathered_axis),
      axis_size(operands[kX].shape[axis]),
      axis_stride(axis_size > 1 ? operands[kX].strides[axis] : 0),
      index_count(operands[kIndices].size()) {
  const Operand& x = operands[kX];
  const Operand& indices = operands[kIndices];
  const Operand& out = operands[kOut];
  Dims strides[] = {{}, {}, out.strides};
  for (int i = 0; i < out.rank(); ++i) {
    const bool indexed = i >= axis && i < axis + indices.rank();
    strides[kX].push_back(indexed ? 0 : x.strides[i < axis ? i : i + 1 - indices.rank()]);
    strides[kIndices].push_back(indexed ? indices.strides[i - axis] : 0);
  }
  walk = fold(out.shape, strides);
  alignment = std::gcd(std::gcd(row_alignment(x, 0, walk.strides[kX]), axis_stride),
                       row_alignment(out, 0, walk.strides[kOut]));
  copying::simplify_cast(in_type, out_type);
}

bool Shape::moves_packs() const {
  return moves_rows() && std::gcd(alignment, columns()) % (16 / widest()) == 0;
}

double Shape::traffic(Index line) const {
  const Index element = bytes_of(in_type);
  const Index run = step(kIndices) == 0 ? columns() : 1;
  const Index run_bytes = std::max(run * std::min(std::abs(step(kX)) * element, line), line);
  const Index written = std::min(std::abs(step(kOut)) * bytes_of(out_type), line);
  return elements() * (static_cast<double>(run_bytes) / static_cast<double>(run) +
                       static_cast<double>(written)) +
         static_cast<double>(index_count * bytes_of(index_type));
}

ProblemKey Shape::key() const {
  const Index row = step(kIndices) == 0 ? columns() : 1;
  return {
      .operation = formatted("out={} indices={} layout={} aligned={:d}", out_type, index_type,
                             moves_rows() ? "rows" : "elements", device.is_cuda() && moves_packs()),
      .dtype = in_type,
      .extents = {walk.count() / row, row, axis_size},
      .weights = {1, 1, 0.25}};
}

KernelBuilder Shape::kernel(std::string_view file) const {
  KernelBuilder builder(device, file);
  builder.type("In", in_type).type("Number", index_type).type("Out", out_type);
  builder.pointer("x", "const In", starts[kX])
      .pointer("indices", "const Number", starts[kIndices])
      .pointer("out", "Out", starts[kOut])
      .index("axis_size", axis_size)
      .index("axis_stride", axis_stride);
  return builder;
}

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
  return {{shape.kernel("gather/kernels/cuda_packs.cu")
               .constant("kThreads", CudaEffort::kThreads)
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
