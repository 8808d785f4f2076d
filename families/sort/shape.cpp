#include "families/sort/shape.hpp"

#include <algorithm>
#include <array>
#include <limits>

#include "accy/ops/copy.hpp"

namespace accy::sort {
namespace {

// Moves bits, whatever they mean.
Call bitwise_copy(Call::View from, Call::View to) {
  from.layout.dtype = to.layout.dtype = bits_type(from.layout.dtype);
  return {Copy{}, {std::move(from), std::move(to)}};
}

}  // namespace

void check_positions(const Layout& indices, Index length) {
  if (indices.dtype != DType::i32 && indices.dtype != DType::i64) {
    refuse("indices must be i32 or i64, not {}", indices);
  }
  if (indices.dtype == DType::i32 && length - 1 > std::numeric_limits<std::int32_t>::max()) {
    refuse("indices is {}, but i32 cannot count an axis of {} keys; use i64", indices, length);
  }
}

Shape::Shape(Request& request, Form call_form, int axis, bool descending)
    : device(request.device),
      form(call_form),
      key_type(request.operands[0].dtype),
      key_bytes(bytes_of(key_type)),
      length(request.operands[0].shape[axis]),
      descending_(descending) {
  const std::vector<Operand>& operands = request.operands;
  const auto is_strided = [&](int operand) {
    return length > 1 && operands[operand].strides[axis] != 1;
  };
  const auto stage = [&](int operand, DType dtype) {
    const Layout layout{dtype, operands[operand].shape, operands[operand].strides};
    request.stage(operand, with_contiguous_rows(layout, axis));
  };
  const int operand_count = static_cast<int>(operands.size());
  for (int operand = 0; operand < operand_count; ++operand) strided_ |= is_strided(operand);

  // The operands that stand for keys, values, sorted keys and sorted values. Those that the form
  // lacks repeat another, and are never touched.
  std::vector<int> roles = form == Form::values ? std::vector{0, 1, 2, 3} : std::vector{0, 0, 1, 1};
  if (form == Form::indices) {
    for (const int operand : {0, 1}) {
      if (is_strided(operand)) stage(operand, operands[operand].dtype);
    }
  } else {
    const int inputs = operand_count / 2;
    for (int input = 0; input < inputs; ++input) {
      const int output = input + inputs;
      const DType dtype = operands[input].dtype;
      if (is_strided(output) || operands[output].dtype != dtype) stage(output, dtype);
      if (is_strided(input)) {
        prologue_.steps.emplace_back(
            bitwise_copy({BufferRef::of_operand(input), operands[input]},
                         {BufferRef::of_operand(output), operands[output]}));
        std::ranges::replace(roles, input, output);
      }
      in_place |= is_strided(input) || operands[output].in_place();
    }
  }
  if (stable()) value_bytes = bytes_of(operands.back().dtype);

  std::vector<Operand> seen;
  seen.reserve(roles.size());
  for (const int operand : roles) seen.push_back(operands[operand]);
  const Walk walk = fold_rows(seen, axis).walk;
  const auto array = [&](int role) {
    return Array{BufferRef::of_operand(roles[role]), walk.strides[role]};
  };
  rows = walk.count();
  row_sizes = walk.sizes;
  in = {array(0), array(1)};
  out = {array(2), array(3)};
}

bool Shape::dense() const {
  const auto end_to_end = [&](const Array* array) { return array->strides == Dims{length}; };
  return rows == 1 ||
         std::ranges::all_of(std::array{&in.keys, &in.values, &out.keys, &out.values}, end_to_end);
}

ProblemKey Shape::key() const {
  const char* const carried = form == Form::indices ? "indices" : "values";
  return {.operation =
              formatted("{}={} axis={}", carried, value_bytes, strided_ ? "strided" : "contiguous"),
          .dtype = key_type,
          .extents = {rows, length}};
}

KernelBuilder Shape::kernel(std::string_view file, const Arrays& from, const Arrays& to) const {
  const DType bits = unsigned_type(key_bytes);
  const bool is_integer = is_signed_integer(key_type) || is_unsigned_integer(key_type);
  const bool as_bits = is_integer || (key_type == DType::boolean && !stable());
  std::uint64_t flip = descending_ ? ~std::uint64_t{0} : 0;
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
      .index("length", length)
      .index("flip", static_cast<Index>(flip));
  return builder;
}

Array Shape::scratch_array(Index element_bytes, Program& program) const {
  Dims strides = Layout::row_major(DType::u8, row_sizes).strides;
  for (Index& stride : strides) stride *= length;
  return {program.scratch(rows * length * element_bytes), strides};
}

Arrays Shape::spare_copy(Program& program) const {
  const Array keys = scratch_array(key_bytes, program);
  return {keys, stable() ? scratch_array(value_bytes, program) : keys};
}

Arrays Shape::complete_output(Program& program) const {
  return {form == Form::indices ? scratch_array(key_bytes, program) : out.keys, out.values};
}

void Shape::copy(const Arrays& from, const Arrays& to, Program& program) const {
  const auto view_of = [&](const Array& array, Index element_bytes) {
    Layout layout{unsigned_type(element_bytes), row_sizes, array.strides};
    layout.shape.push_back(length);
    layout.strides.push_back(1);
    return Call::View{array.buffer, layout};
  };
  program.steps.emplace_back(
      bitwise_copy(view_of(from.keys, key_bytes), view_of(to.keys, key_bytes)));
  if (stable()) {
    program.steps.emplace_back(
        bitwise_copy(view_of(from.values, value_bytes), view_of(to.values, value_bytes)));
  }
}

}  // namespace accy::sort
