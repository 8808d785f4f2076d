#include "families/gather/problem.hpp"

#include <cstdlib>
#include <numeric>

#include "families/common/types.hpp"

namespace accy::gathering {

Dims gathered_shape(const Dims& x, const Dims& indices, int axis) {
  Dims shape;
  for (int i = 0; i < std::ssize(x); ++i) {
    if (i != axis) shape.push_back(x[i]);
    for (std::size_t j = 0; i == axis && j < indices.size(); ++j) shape.push_back(indices[j]);
  }
  return shape;
}

Layout first_along(const Layout& x, int axis) {
  Layout first = x;
  first.shape[axis] = 1;
  return first;
}

GatherShape::Strides GatherShape::strides_over_out(const Gather& op,
                                                   std::span<const Operand> operands) {
  const Operand& x = operands[kX];
  const Operand& indices = operands[kIndices];
  const int axis = axis_of(op, x);
  Strides strides{Dims{}, Dims{}, operands[kOut].strides};
  for (int i = 0; i < operands[kOut].rank(); ++i) {
    const bool indexed = i >= axis && i < axis + indices.rank();
    strides[kX].push_back(indexed ? 0 : x.strides[i < axis ? i : i + 1 - indices.rank()]);
    strides[kIndices].push_back(indexed ? indices.strides[i - axis] : 0);
  }
  return strides;
}

GatherShape::Strides GatherShape::strides_over_out(const TakeAlongAxis& op,
                                                   std::span<const Operand> operands) {
  const Operand& x = operands[kX];
  const Operand& out = operands[kOut];
  return {*broadcast_strides(first_along(x, axis_of(op, x)), out.shape),
          *broadcast_strides(operands[kIndices], out.shape), out.strides};
}

GatherShape::GatherShape(const DeviceInfo& device_info, std::span<const Operand> operands,
                         int gathered_axis, const Strides& strides)
    : device(device_info),
      in_type(operands[kX].dtype),
      index_type(operands[kIndices].dtype),
      out_type(operands[kOut].dtype),
      axis(gathered_axis),
      axis_size(operands[kX].shape[axis]),
      axis_stride(axis_size > 1 ? operands[kX].strides[axis] : 0),
      index_count(operands[kIndices].size()) {
  const Operand& x = operands[kX];
  const Operand& out = operands[kOut];
  walk = fold(out.shape, strides);
  // Weights are decoded at any address.
  const Index x_alignment = is_quantized(in_type) ? 0 : row_alignment(x, 0, walk.strides[kX]);
  alignment =
      std::gcd(std::gcd(x_alignment, axis_stride), row_alignment(out, 0, walk.strides[kOut]));
  simplify_cast(in_type, out_type);
}

bool GatherShape::moves_packs() const {
  return moves_rows() && std::gcd(alignment, columns()) % (16 / widest()) == 0;
}

double GatherShape::traffic(Index line) const {
  const Index element = is_quantized(in_type) ? 1 : bytes_of(in_type);  // about
  const Index run = step(kIndices) == 0 ? columns() : 1;
  const Index run_bytes = std::max(run * std::min(std::abs(step(kX)) * element, line), line);
  const Index written = std::min(std::abs(step(kOut)) * bytes_of(out_type), line);
  return elements() * (double(run_bytes) / double(run) + double(written)) +
         double(index_count * bytes_of(index_type));
}

ProblemKey GatherShape::key() const {
  const Index row = step(kIndices) == 0 ? columns() : 1;
  return {
      .operation = formatted("out={} indices={} layout={} aligned={:d}", out_type, index_type,
                             moves_rows() ? "rows" : "elements", device.is_cuda() && moves_packs()),
      .dtype = in_type,
      .extents = {walk.count() / row, row, axis_size},
      .weights = {1, 1, 0.25}};
}

KernelBuilder GatherShape::kernel(std::string_view file) const {
  KernelBuilder builder(device, file);
  builder.type("In", in_type).type("StoredIndex", index_type).type("Out", out_type);
  builder.pointer("x", "const In", starts[kX])
      .pointer("indices", "const StoredIndex", starts[kIndices])
      .pointer("out", "Out", starts[kOut])
      .index("axis_size", axis_size)
      .index("axis_stride", axis_stride);
  return builder;
}

CompactShape::CompactShape(const Request& request)
    : device(request.device),
      x(request.operands[0]),
      mask(request.operands[1]),
      out(request.operands[2]),
      count_type(request.operands[3].dtype),
      in_type(x.dtype),
      out_type(out.dtype) {
  const Dims strides[] = {without_axis(x.strides, 0), without_axis(out.strides, 0)};
  row = fold(without_axis(x.shape, 0), strides);
  simplify_cast(in_type, out_type);
}

// An integer is zero if its bits are, whatever its sign.
DType CompactShape::mask_type() const {
  return is_integer(mask.dtype) || mask.dtype == DType::boolean ? bits_type(mask.dtype)
                                                                : mask.dtype;
}

double CompactShape::traffic() const {
  // Rows that are dropped share lines with kept ones, and lines are read before they are written.
  constexpr double kMovedShare = 0.75;
  return double(x.size()) * kMovedShare * double(bytes_of(in_type) + bytes_of(out_type)) +
         double(rows() * bytes_of(mask.dtype));
}

ProblemKey CompactShape::key() const {
  const std::string_view layout = row.count() == 1        ? "elements"
                                  : has_contiguous_rows() ? "rows"
                                                          : "strided";
  return {.operation = formatted("out={} mask={} layout={}", out_type, mask_type(), layout),
          .dtype = in_type,
          .extents = {rows(), row.count()},
          .weights = {1, 1}};
}

KernelBuilder CompactShape::kernel(std::string_view file) const {
  KernelBuilder builder(device, file);
  builder.type("Flag", mask_type())
      .pointer("mask", "const Flag", BufferRef::of_operand(1))
      .pointer("count", "void", BufferRef::of_operand(3))
      .index("count_bytes", bytes_of(count_type))
      .index("rows", rows())
      .index("x_row", x.strides[0]);
  return builder;
}

}  // namespace accy::gathering
