#include "families/topk/shape.hpp"

#include <algorithm>
#include <limits>

#include "accy/ops/sort.hpp"
#include "families/common/types.hpp"

namespace accy::topk {
namespace {

// What another family's model predicts for dense rows of these types.
double predicted_by(const OwnedOp& op, const Shape& shape, Index length,
                    std::initializer_list<DType> types) {
  Request request{.op = op.view(), .operands = {}, .device = shape.device};
  for (const DType dtype : types) {
    request.operands.push_back({Layout::row_major(dtype, {shape.rows, length})});
  }
  const Family& family = **std::ranges::find(builtin_families(), op.view().name,
                                             [](const Family* f) { return f->info().name; });
  double least = std::numeric_limits<double>::infinity();
  for (const Candidate& candidate : family.analyze(request).candidates) {
    if (candidate.unfit.empty()) least = std::min(least, candidate.predicted_ns);
  }
  return least;
}

}  // namespace

Shape::Shape(Request& request)
    : device(request.device),
      op(decode<TopK>(request.op)),
      key_type(request.operands[0].dtype),
      index_type(request.operands[2].dtype),
      key_bytes(bytes_of(key_type)) {
  const std::vector<Operand>& operands = request.operands;
  const int axis = normalize_axis(op.axis, operands[0], "x");
  length = operands[0].shape[axis];
  strided_ = length > 1 && operands[0].strides[axis] != 1;
  if (strided_) request.stage(0, with_contiguous_rows(operands[0], axis));
  if (operands[1].dtype != key_type) {
    request.stage(1,
                  with_contiguous_rows({key_type, operands[1].shape, operands[1].strides}, axis));
  }

  std::vector<Dims> strides;
  strides.reserve(operands.size());
  for (const Operand& operand : operands) strides.push_back(without_axis(operand.strides, axis));
  const Walk walk = fold(without_axis(operands[0].shape, axis), strides);
  const auto array = [&](int operand) {
    return Array{BufferRef::of_operand(operand), walk.strides[operand],
                 operands[operand].strides[axis]};
  };
  rows = walk.count();
  row_sizes = walk.sizes;
  in = {array(0), array(0)};
  out = {array(1), array(2)};
}

ProblemKey Shape::key() const {
  return {.operation = formatted("indices={} axis={}", bytes_of(index_type),
                                 strided_ ? "strided" : "contiguous"),
          .dtype = key_type,
          .extents = {rows, length, op.k},
          .weights = {1, 1, 0.5}};
}

KernelBuilder Shape::kernel(std::string_view file, const Arrays& from, const Arrays& to,
                            Index keys) const {
  const DType bits = unsigned_type(key_bytes);
  const bool is_integer = is_signed_integer(key_type) || is_unsigned_integer(key_type);
  std::uint64_t flip = op.smallest ? 0 : ~std::uint64_t{0};
  if (is_signed_integer(key_type)) flip ^= std::uint64_t{1} << (8 * key_bytes - 1);

  KernelBuilder builder(device, formatted("topk/kernels/{}", file));
  builder.type("Key", is_integer ? bits : key_type)
      .type("Bits", bits)
      .type("Value", bits_type(index_type))
      .flag("kValues", false)
      .flag("kIndices", true)
      .pointer("keys", "const Bits", from.keys.buffer)
      .pointer("values", "const Value", from.indices.buffer)
      .pointer("keys_out", "Bits", to.keys.buffer)
      .pointer("values_out", "Value", to.indices.buffer)
      .walk("rows",
            {row_sizes,
             {from.keys.strides, from.indices.strides, to.keys.strides, to.indices.strides}})
      .index("keys_out_step", to.keys.step)
      .index("values_out_step", to.indices.step)
      .index("length", keys)
      .index("k", op.k)
      .index("flip", static_cast<Index>(flip));
  return builder;
}

Array Shape::scratch_rows(DType dtype, Index elements, Program& program) const {
  Dims strides = Layout::row_major(dtype, row_sizes).strides;
  for (Index& stride : strides) stride *= elements;
  return {program.scratch(rows * elements * bytes_of(dtype)), strides};
}

Call::View Shape::view(const Array& array, DType dtype, Index elements) const {
  Layout layout{dtype, row_sizes, array.strides};
  layout.shape.push_back(elements);
  layout.strides.push_back(array.step);
  return {array.buffer, layout};
}

Call Shape::sort_results() const {
  const Call::View keys = view(out.keys, key_type, op.k);
  const Call::View indices = view(out.indices, index_type, op.k);
  return {Sort{.descending = !op.smallest}, {keys, indices, keys, indices}};
}

double Shape::sort_results_ns() const {
  return predicted_by(Sort{}, *this, op.k, {key_type, index_type, key_type, index_type});
}

double Shape::argsort_ns() const {
  return predicted_by(Argsort{}, *this, length, {key_type, index_type});
}

}  // namespace accy::topk
