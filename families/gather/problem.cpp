#include "families/gather/problem.hpp"

#include <cstdlib>
#include <numeric>

#include "families/common/types.hpp"

namespace accy::gathering {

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
  simplify_cast(in_type, out_type);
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

}  // namespace accy::gathering
