#include "families/scatter/problem.hpp"

#include <cstdlib>

#include "accy/ops/sort.hpp"

namespace accy::scattering {
namespace {

Dims value_strides(const Scatter& op, const Layout& values, const Layout& indices,
                   const Layout& out) {
  return *broadcast_strides(values, selected_shape(op, indices, out));
}

}  // namespace

Dims selected_shape(const Scatter& op, const Layout& indices, const Layout& out) {
  const int axis = axis_of(op, out);
  Dims shape(std::span(out.shape).first(axis));
  for (const Index size : indices.shape) shape.push_back(size);
  for (const Index size : std::span(out.shape).subspan(axis + 1)) shape.push_back(size);
  return shape;
}

Walk walk_of_list(const Scatter& op, const Layout& values, const Layout& indices,
                  const Layout& out) {
  const Dims strides = value_strides(op, values, indices, out);
  const Dims along = std::span(strides).subspan(axis_of(op, out), indices.rank());
  return Walk{indices.shape, {along}}.merged();
}

DType term_type(DType values, DType out) {
  if (!is_integer(out)) return values;
  if (is_inexact(values)) return promoted_type(values, out);
  if (!is_floating(promoted_type(values, out))) return values;
  return is_signed_integer(out) ? DType::i64 : DType::u64;  // no integer holds both
}

std::optional<Combiner> combiner_of(const Scatter& op, DType values, DType out) {
  if (trimmed(op.combine).empty()) return std::nullopt;
  return Combiner(op.combine, "", term_type(values, out), out);
}

Shape::Shape(const Scatter& op, const Request& request)
    : device(request.device),
      in_type(request.operands[kValues].dtype),
      index_type(request.operands[kIndices].dtype),
      out_type(request.operands[kOut].dtype),
      combiner(combiner_of(op, in_type, out_type)),
      axis(axis_of(op, request.operands[kOut])),
      count(request.operands[kIndices].size()) {
  const Operand& values = request.operands[kValues];
  const Operand& indices = request.operands[kIndices];
  const Operand& out = request.operands[kOut];
  keys = out.shape[axis];
  value_step = walk_of_list(op, values, indices, out).strides[0][0];
  out_step = out.strides[axis];
  Dims strides[] = {value_strides(op, values, indices, out), without_axis(out.strides, axis)};
  for (int i = 0; i < indices.rank(); ++i) strides[0] = without_axis(strides[0], axis);
  slice = fold(without_axis(out.shape, axis), strides);
  regroups = !combiner || (!combiner->is_float_product() &&
                           is_associative(op.combine, term_type(in_type, out_type), out_type));
  if (!combiner) simplify_cast(in_type, out_type);
}

bool Shape::has_rows() const {
  const Index step = slice.strides[1][slice.rank() - 1];
  return slice.count() > 1 && (keys == 1 || std::abs(step) < std::abs(out_step));
}

double Shape::list_bytes() const {
  return double(count * bytes_of(index_type)) +
         (value_step == 0 ? 0 : double(elements()) * double(bytes_of(in_type)));
}

double Shape::scattered_bytes(DType dtype, Index line) const {
  const Index row = columns() * bytes_of(dtype);
  return double(planes().count()) *
         std::min(double(count) * double(std::max(row, line)), double(keys) * double(row));
}

ProblemKey Shape::key() const {
  return {.operation = formatted("out={} indices={} combine={} layout={}", out_type, index_type,
                                 combiner ? combiner->combine.canonical() : "",
                                 has_rows() ? "rows" : "elements"),
          .dtype = in_type,
          .extents = {std::max<Index>(count, 1), slice.count(), keys},
          .weights = {1, 1, 0.5}};
}

KernelBuilder Shape::index_kernel(std::string_view file) const {
  KernelBuilder builder(device, file);
  builder.type("StoredIndex", index_type)
      .pointer("indices", "const StoredIndex", BufferRef::of_operand(kIndices))
      .index("count", count)
      .index("keys", keys)
      .index("axis", axis);
  return builder;
}

KernelBuilder Shape::kernel(std::string_view file) const {
  KernelBuilder builder = index_kernel(file);
  if (combiner) {
    combiner->define_in(builder);
  } else {
    builder.type("Acc", out_type)
        .code("template <class V> ACCY_FN V combine(V, V later) { return later; }")
        .flag("kFloatSum", false);
  }
  builder.type("In", in_type)
      .type("Out", out_type)
      .pointer("values", "const In", BufferRef::of_operand(kValues))
      .pointer("out", "Out", BufferRef::of_operand(kOut))
      .index("value_step", value_step)
      .index("out_step", out_step);
  return builder;
}

DType SortedKeys::key_type(const Shape& shape) {
  return shape.keys >> 16 == 0 ? DType::u16 : shape.keys >> 32 == 0 ? DType::u32 : DType::u64;
}

SortedKeys::SortedKeys(const Shape& shape, Program& program) {
  const auto list_of = [&](DType dtype) {
    return Call::View{program.scratch(shape.count * bytes_of(dtype)),
                      Layout::row_major(dtype, {shape.count})};
  };
  keys_ = list_of(key_type(shape));
  positions_ = list_of(shape.count >> 32 == 0 ? DType::u32 : DType::u64);
}

KernelBuilder& SortedKeys::add_to(KernelBuilder& kernel) const {
  return kernel.type("Key", keys_.layout.dtype)
      .type("Position", positions_.layout.dtype)
      .pointer("sorted_keys", "Key", keys_.buffer)
      .pointer("positions", "Position", positions_.buffer);
}

Call SortedKeys::sort() const { return {Sort{}, {keys_, positions_, keys_, positions_}}; }

}  // namespace accy::scattering
