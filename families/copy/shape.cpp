#include "families/copy/shape.hpp"

#include <cstdlib>
#include <numeric>

namespace accy::copying {
namespace {

DType unsigned_like(DType dtype) {
  switch (size_of(dtype)) {
    case 1: return DType::u8;
    case 2: return DType::u16;
    case 4: return DType::u32;
    default: return DType::u64;
  }
}

bool is_integer(DType dtype) { return is_signed_integer(dtype) || is_unsigned_integer(dtype); }

Index row_alignment(const Operand& operand, BufferRef start, const Dims& strides) {
  Index elements = std::gcd<Index>(operand.alignment, start.offset) / bytes_of(operand.dtype);
  for (std::size_t axis = 0; axis + 1 < strides.size(); ++axis) {
    elements = std::gcd(elements, strides[axis]);
  }
  return elements;
}

}  // namespace

Shape::Shape(const Request& request)
    : device(request.device),
      in_type(request.operands[0].dtype),
      out_type(request.operands[1].dtype),
      x(BufferRef::of_operand(0)),
      out(BufferRef::of_operand(1)) {
  if (in_type == out_type || (is_integer(in_type) && is_integer(out_type))) {
    if (size_of(in_type) >= size_of(out_type)) in_type = unsigned_like(in_type);
    out_type = unsigned_like(out_type);
  }

  const Operand& target = request.operands[1];
  Dims strides[] = {*broadcast_strides(request.operands[0], target.shape), target.strides};
  for (int i = 0; i < target.rank(); ++i) {
    if (target.strides[i] >= 0) continue;
    x.offset += (target.shape[i] - 1) * strides[0][i] * bytes_of(in_type);
    out.offset += (target.shape[i] - 1) * strides[1][i] * bytes_of(out_type);
    for (Dims& tensor : strides) tensor[i] = -tensor[i];
  }
  walk = fold(target.shape, strides);
  if (walk.count() == 1) walk.strides = {Dims{1}, Dims{1}};

  out_alignment = row_alignment(target, out, walk.strides[1]);
  // A broadcast row is read an element at a time.
  x_alignment = columns().x_stride == 0 ? out_alignment
                                        : row_alignment(request.operands[0], x, walk.strides[0]);
}

Axis Shape::axis(int index) const {
  return {walk.sizes[index], walk.strides[0][index], walk.strides[1][index]};
}

std::optional<int> Shape::transposed_axis() const {
  if (columns().out_stride != 1 || std::abs(columns().x_stride) <= 1) return std::nullopt;
  for (int i = walk.rank() - 2; i >= 0; --i) {
    if (axis(i).x_stride == 1) return i;
  }
  return std::nullopt;
}

Planes Shape::planes(int row_axis) const {
  const auto others = [&](const Dims& dims) {
    return without_axis(without_axis(dims, walk.rank() - 1), row_axis);
  };
  const Dims strides[] = {others(walk.strides[0]), others(walk.strides[1])};
  return {fold(others(walk.sizes), strides), row_axis < 0 ? Axis{} : axis(row_axis), columns()};
}

double Shape::traffic(Index line) const {
  const auto side = [&](Index stride, DType dtype) {
    return static_cast<double>(std::min(std::abs(stride) * bytes_of(dtype), line));
  };
  return elements() * (side(columns().x_stride, in_type) + side(columns().out_stride, out_type));
}

ProblemKey Shape::key() const {
  const auto step = [](Index stride) {
    return std::abs(stride) <= 1 ? std::to_string(stride) : "strided";
  };
  const std::optional<int> transposed = transposed_axis();
  const Planes split = planes(transposed.value_or(walk.rank() - 2));
  return {.operation = formatted("out={} x_step={} out_step={} aligned={:d}", out_type,
                                 transposed ? "transposed" : step(columns().x_stride),
                                 step(columns().out_stride), device.is_cuda() && packs_aligned()),
          .dtype = in_type,
          .extents = {split.walk.count(), split.rows.size, split.columns.size}};
}

KernelBuilder Shape::kernel(std::string_view file) const {
  KernelBuilder builder(device, file);
  builder.type("In", in_type).type("Out", out_type);
  builder.pointer("x", "const In", x).pointer("out", "Out", out);
  return builder;
}

}  // namespace accy::copying
