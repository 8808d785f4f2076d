#include "families/sort/problem.hpp"

#include <algorithm>
#include <limits>

#include "accy/ops/copy.hpp"
#include "accy/ops/gather.hpp"
#include "accy/ops/map.hpp"

namespace accy::sort {
namespace {

// Moves bits, whatever they mean.
Call bitwise_copy(Call::View from, Call::View to) {
  from.layout.dtype = to.layout.dtype = bits_type(from.layout.dtype);
  return {Copy{}, {std::move(from), std::move(to)}};
}

// The least time that the models predict for sorting dense rows, with tensors of these types.
double predicted_sort_ns(const TopKShape& shape, Form form, Index length,
                         std::initializer_list<DType> types) {
  Request request{.op = {}, .operands = {}, .device = shape.device};
  for (const DType dtype : types) {
    request.operands.push_back({Layout::row_major(dtype, {shape.rows, length})});
  }
  double least = std::numeric_limits<double>::infinity();
  for (const Candidate& candidate : problem_of(Shape(request, form, 1, false)).candidates) {
    if (candidate.unfit.empty()) least = std::min(least, candidate.predicted_ns);
  }
  return least;
}

}  // namespace

KeyRows::KeyRows(const Request& request, Form call_form, int axis, bool greatest_first)
    : device(request.device),
      form(call_form),
      descending(greatest_first),
      key_type(request.operands[0].dtype),
      key_bytes(bytes_of(key_type)),
      length(request.operands[0].shape[axis]) {}

void KeyRows::locate(const Request& request, std::array<int, 4> operands, int axis) {
  std::array<Operand, 4> tensors;
  for (int i = 0; i < 4; ++i) tensors[i] = request.operands[operands[i]];
  const Rows folded = fold_rows(tensors, axis);
  const auto array = [&](int i) {
    return Array{BufferRef::of_operand(operands[i]), folded.walk.strides[i], folded.steps[i]};
  };
  rows = folded.walk.count();
  row_sizes = folded.walk.sizes;
  in = {array(0), array(1)};
  out = {array(2), array(3)};
  if (stable()) value_bytes = bytes_of(tensors[3].dtype);
}

KernelBuilder KeyRows::kernel(std::string_view file, const Arrays& from, const Arrays& to,
                              Index keys) const {
  const DType bits = unsigned_type(key_bytes);
  const bool as_bits = is_integer(key_type) || (key_type == DType::boolean && !stable());
  std::uint64_t flip = descending ? ~std::uint64_t{0} : 0;
  if (is_signed_integer(key_type)) flip ^= std::uint64_t{1} << (8 * key_bytes - 1);

  KernelBuilder builder(device, formatted("sort/kernels/{}", file));
  builder.type("Key", as_bits ? bits : key_type)
      .type("Bits", bits)
      .type("Value", unsigned_type(value_bytes))
      .flag("kValues", form == Form::values)
      .flag("kIndices", form == Form::indices)
      .pointer("keys", "const Bits", from.keys.buffer)
      .pointer("values", "const Value", from.values.buffer)
      .pointer("keys_out", "Bits", to.keys.buffer)
      .pointer("values_out", "Value", to.values.buffer)
      .walk("rows", {row_sizes,
                     {from.keys.strides, from.values.strides, to.keys.strides, to.values.strides}})
      .index("length", keys)
      .index("flip", static_cast<Index>(flip));
  return builder;
}

Array KeyRows::scratch_rows(Index element_bytes, Index elements, Program& program) const {
  Dims strides = Layout::row_major(DType::u8, row_sizes).strides;
  for (Index& stride : strides) stride *= elements;
  return {program.scratch(rows * elements * element_bytes), strides};
}

Call::View KeyRows::view(const Array& array, DType dtype, Index elements) const {
  Layout layout{dtype, row_sizes, array.strides};
  layout.shape.push_back(elements);
  layout.strides.push_back(array.step);
  return {array.buffer, layout};
}

Shape::Shape(Request& request, Form call_form, int axis, bool greatest_first)
    : KeyRows(request, call_form, axis, greatest_first) {
  const std::vector<Operand>& operands = request.operands;
  const auto is_strided = [&](int operand) {
    return length > 1 && operands[operand].strides[axis] != 1;
  };
  const auto stage = [&](int operand, DType dtype) {
    const Layout layout{dtype, operands[operand].shape, operands[operand].strides};
    request.stage(operand, with_contiguous_rows(layout, axis));
  };
  const int operand_count = static_cast<int>(operands.size());
  for (int operand = 0; operand < operand_count; ++operand) strided |= is_strided(operand);

  auto roles = form == Form::values ? std::array{0, 1, 2, 3} : std::array{0, 0, 1, 1};
  if (form == Form::indices) {
    for (const int operand : {0, 1}) {
      if (is_strided(operand)) stage(operand, operands[operand].dtype);
    }
  } else {
    const int inputs = operand_count / 2;
    for (int input = 0; input < inputs; ++input) {
      const int output = input + inputs;
      const DType dtype = operands[input].dtype;
      if (is_complex(dtype)) continue;
      if (is_strided(output) || operands[output].dtype != dtype) stage(output, dtype);
      if (is_strided(input)) {
        prologue.steps.emplace_back(
            bitwise_copy({BufferRef::of_operand(input), operands[input]},
                         {BufferRef::of_operand(output), operands[output]}));
        std::ranges::replace(roles, input, output);
      }
      in_place |= is_strided(input) || operands[output].in_place();
    }
  }
  const bool complex = form == Form::values && is_complex(operands[1].dtype);
  complex ? locate_with_positions(request, roles, axis) : locate(request, roles, axis);
}

void Shape::locate_with_positions(Request& request, std::array<int, 4> operands, int axis) {
  constexpr int kValues = 1;
  constexpr int kValuesOut = 3;
  const Layout values = with_contiguous_rows(request.operands[kValues], axis);
  if (values != request.operands[kValues] || request.operands[kValuesOut].in_place()) {
    request.stage(kValues, values);
  }
  const Index size = values.size();
  const Layout positions{size >> 31 == 0 ? DType::i32 : DType::i64, values.shape, values.strides};
  Request numbered = request;
  numbered.operands[kValues] = numbered.operands[kValuesOut] = {positions};
  locate(numbered, operands, axis);

  const BufferRef buffer = prologue.scratch(size * value_bytes);
  in.values.buffer = out.values.buffer = buffer;
  in_place = true;
  prologue.steps.emplace_back(
      Call{Map{"index(0)"}, {{buffer, Layout::row_major(positions.dtype, {size})}}});
  gather = {Gather{},
            {{BufferRef::of_operand(kValues), Layout::row_major(values.dtype, {size})},
             {buffer, positions},
             {BufferRef::of_operand(kValuesOut), request.operands[kValuesOut]}}};
}

bool Shape::dense() const {
  const auto end_to_end = [&](const Array* array) { return array->strides == Dims{length}; };
  return rows == 1 ||
         std::ranges::all_of(std::array{&in.keys, &in.values, &out.keys, &out.values}, end_to_end);
}

ProblemKey Shape::key() const {
  const char* const carried = form == Form::indices ? "indices" : "values";
  return {.operation =
              formatted("{}={} axis={}", carried, value_bytes, strided ? "strided" : "contiguous"),
          .dtype = key_type,
          .extents = {rows, length}};
}

Program Shape::program(Launch launch) const {
  Program whole = prologue;
  whole.steps.emplace_back(std::move(launch));
  return whole;
}

Arrays Shape::spare_copy(Program& program) const {
  const Array keys = scratch_rows(key_bytes, length, program);
  return {keys, stable() ? scratch_rows(value_bytes, length, program) : keys};
}

void Shape::copy(const Arrays& from, const Arrays& to, Program& program) const {
  const auto copy_array = [&](const Array& source, const Array& target, Index element_bytes) {
    const DType bits = unsigned_type(element_bytes);
    program.steps.emplace_back(
        Call{Copy{}, {view(source, bits, length), view(target, bits, length)}});
  };
  copy_array(from.keys, to.keys, key_bytes);
  if (stable()) copy_array(from.values, to.values, value_bytes);
}

TopKShape::TopKShape(Request& request, const TopK& op, int axis)
    : KeyRows(request, Form::indices, axis, !op.smallest),
      k(op.k),
      index_type(request.operands[2].dtype) {
  const Operand& x = request.operands[0];
  const Operand& values = request.operands[1];
  strided = length > 1 && x.strides[axis] != 1;
  if (strided) request.stage(0, with_contiguous_rows(x, axis));
  if (values.dtype != key_type) {
    request.stage(1, with_contiguous_rows({key_type, values.shape, values.strides}, axis));
  }
  locate(request, {0, 0, 1, 2}, axis);
}

ProblemKey TopKShape::key() const {
  return {
      .operation = formatted("indices={} axis={}", value_bytes, strided ? "strided" : "contiguous"),
      .dtype = key_type,
      .extents = {rows, length, k},
      .weights = {1, 1, 0.5}};
}

KernelBuilder TopKShape::level_kernel(std::string_view file, const Arrays& from, const Arrays& to,
                                      Index keys) const {
  KernelBuilder builder = KeyRows::kernel(file, from, to, keys);
  builder.index("k", k)
      .index("keys_out_step", to.keys.step)
      .index("values_out_step", to.values.step);
  return builder;
}

Call TopKShape::sort_results() const {
  const Call::View keys = view(out.keys, key_type, k);
  const Call::View indices = view(out.values, index_type, k);
  return {Sort{.descending = descending}, {keys, indices, keys, indices}};
}

double TopKShape::sort_results_ns() const {
  return predicted_sort_ns(*this, Form::values, k, {key_type, index_type, key_type, index_type});
}

double TopKShape::argsort_ns() const {
  return predicted_sort_ns(*this, Form::indices, length, {key_type, index_type});
}

}  // namespace accy::sort
