#include "families/copy/problem.hpp"

#include <cstdlib>

#include "families/common/types.hpp"

namespace accy::copying {

std::string input_name(std::size_t input) { return formatted("e{}", input); }

expression::Scope scope_over(const Map& op, std::span<const Layout> inputs, DType output,
                             const Dims& shape) {
  expression::Scope scope{{}, {}, output, accumulator_type(output, output), shape};
  for (std::size_t input = 0; input < inputs.size(); ++input) {
    scope.names.push_back(input_name(input));
    scope.inputs.push_back(inputs[input].dtype);
    scope.key_type = accumulator_type(inputs[input].dtype, scope.key_type);
  }
  const bool reduces = expression::reductions_in(op.expression).any;
  if (reduces || op.axis != Map{}.axis) {
    const int axis = normalize_axis(op.axis, Layout::row_major(output, shape), "out");
    if (reduces) scope.axis = axis;
  }
  return scope;
}

expression::Scope scope_of(const Map& op, std::span<const Layout> tensors) {
  const Layout& out = tensors.back();
  const auto inputs = tensors.first(tensors.size() - 1);
  expression::Scope scope = scope_over(op, inputs, out.dtype, out.shape);
  for (std::size_t input = 0; scope.axis && input < inputs.size(); ++input) {
    Index& length = (*scope.shape)[*scope.axis];
    if (length == 1) length = row_length(inputs[input], out.shape, *scope.axis);
  }
  return scope;
}

Index row_length(const Layout& input, const Dims& shape, int axis) {
  const int own = axis + input.rank() - int(shape.size());
  return own < 0 ? 1 : input.shape[own];
}

Expression parse_formula(const Map& op, std::span<const Layout> tensors) {
  return {"expression", op.expression, scope_of(op, tensors)};
}

Shape::Shape(const Request& request, std::optional<Expression> formula_or_none)
    : device(request.device),
      formula(std::move(formula_or_none)),
      in_place(request.operands.back().in_place()) {
  const Operand& target = request.operands.back();
  std::vector<Dims> strides;
  // Adds a tensor, turned round along each axis that out has reversed. Returns the offset, in
  // elements, at which its walk then starts.
  const auto add = [&](DType dtype, Dims own) {
    Index offset = 0;
    for (int axis = 0; axis < target.rank(); ++axis) {
      if (target.strides[axis] >= 0) continue;
      offset += (target.shape[axis] - 1) * own[axis];
      own[axis] = -own[axis];
    }
    types.push_back(dtype);
    strides.push_back(own);
    return offset;
  };
  const auto add_operand = [&](int number) {
    const Operand& operand = request.operands[number];
    const Index offset = add(operand.dtype, *broadcast_strides(operand, target.shape));
    starts.emplace_back(BufferRef::of_operand(number) + offset * bytes_of(operand.dtype));
  };
  const int inputs = static_cast<int>(request.operands.size()) - 1;
  for (int input = 0; input < inputs; ++input) add_operand(input);
  if (formula) {
    for (const expression::Position& position : formula->positions()) {
      starts.emplace_back(add(position.dtype, position.layout(target.shape).strides));
    }
  }
  add_operand(inputs);

  walk = fold(target.shape, strides);
  if (walk.count() == 1) walk.strides.assign(types.size(), Dims{1});
  for (int t = 0; t <= out(); ++t) {
    const auto* start = std::get_if<BufferRef>(&starts[t]);
    alignments.push_back(start != nullptr ? row_alignment(request.operands[start->operand],
                                                          start->offset, walk.strides[t])
                                          : device.useful_alignment);
  }

  if (!formula) simplify_cast(types[0], types[1]);
}

DType Shape::accumulator() const {
  if (!formula) return types.back();
  const DType working = arithmetic_type(formula->working_type());
  return std::ranges::any_of(types, is_complex) ? complex_type(working) : working;
}

Index Shape::widest() const { return bytes_of(std::ranges::max(types, {}, size_of)); }

int Shape::transposed_axis() const {
  for (int input = 0; step(out()) == 1 && input < out(); ++input) {
    for (int axis = column_axis() - 1; axis >= 0; --axis) {
      if (reading(input, axis) == Reading::transposed) return axis;
    }
  }
  return -1;
}

Reading Shape::reading(int input, int transposed_axis) const {
  if (step(input) == 0) return Reading::broadcast;
  if (std::abs(step(input)) == 1) return step(input) > 0 ? Reading::forward : Reading::backward;
  const bool transposed = transposed_axis >= 0 && walk.strides[input][transposed_axis] == 1;
  return transposed ? Reading::transposed : Reading::strided;
}

Index Shape::inputs_read(Reading how, int transposed_axis) const {
  Index count = 0;
  for (int input = 0; input < out(); ++input) count += reading(input, transposed_axis) == how;
  return count;
}

bool Shape::moves_packs(int tensor) const {
  return step(tensor) == 1 && alignments[tensor] >= 16 / widest();
}

double Shape::traffic(Index line, int transposed_axis) const {
  double bytes = 0;
  for (int t = 0; t <= out(); ++t) {
    if (is_position(t)) continue;
    const Index stride = reading(t, transposed_axis) == Reading::transposed ? 1 : std::abs(step(t));
    auto own = double(std::clamp(stride * bytes_of(types[t]), Index{1}, line));
    for (int axis = 0; axis < walk.rank(); ++axis) {
      if (walk.strides[t][axis] != 0) own *= double(walk.sizes[axis]);
    }
    bytes += own;
  }
  return bytes;
}

Walk Shape::tiles(Index tile_rows, Index tile_columns) const {
  const int row_axis = transposed_axis();
  Walk tiles = walk.without(row_axis, column_axis());
  tiles.strides.resize(types.size() + 2, std::vector<Index>(tiles.rank()));
  for (const int axis : {column_axis(), row_axis}) {
    const Index side = axis == row_axis ? tile_rows : tile_columns;
    Dims steps = walk.steps(axis);
    steps.push_back(axis == row_axis ? 1 : 0);
    steps.push_back(axis == row_axis ? 0 : 1);
    for (Index& stride : steps) stride *= side;
    tiles.append(ceil_div(walk.sizes[axis], side), steps);
  }
  return tiles.merged();
}

ProblemKey Shape::key() const {
  const int transposed = transposed_axis();
  const auto step_text = [&](int tensor) -> std::string {
    if (std::abs(step(tensor)) <= 1) return std::to_string(step(tensor));
    return reading(tensor, transposed) == Reading::transposed ? "transposed" : "strided";
  };
  std::string inputs;
  bool aligned = device.is_cuda() && moves_packs(out());
  for (int input = 0; input < out(); ++input) {
    inputs += formula ? formatted(" e{}={}@{}", input, types[input], step_text(input))
                      : " x_step=" + step_text(input);
    aligned = aligned && (step(input) != 1 || moves_packs(input));
  }
  if (formula) inputs += " expression=" + formula->canonical();
  const Walk two_axes = walk.plane(transposed >= 0 ? transposed : walk.rank() - 2);
  return {.operation = formatted("out={}{} out_step={} aligned={:d}", types.back(), inputs,
                                 step_text(out()), aligned),
          .dtype = types[0],
          .extents = {walk.count() / two_axes.count(), two_axes.sizes[0], two_axes.sizes[1]},
          .weights = {1, 1, 1}};
}

KernelBuilder Shape::kernel(std::string_view file, const std::function<Reading(int)>& read) const {
  std::vector<std::string> inputs;
  int tiles = 0;
  for (int input = 0; input < out(); ++input) {
    const std::string_view type = type_info(types[input]).kernel_name;
    inputs.push_back(formatted("Input<{}, {}, {}, Reading({}), {}, {}>", input, type,
                               formula ? formatted("Math<{}>", type) : "Acc",
                               static_cast<int>(read(input)), tiles, is_position(input)));
    tiles += read(input) == Reading::transposed;
  }
  KernelBuilder builder(device, file);
  builder.include("common/kernels/inputs.hpp")
      .type("Acc", accumulator())
      .type("Mapped", formula ? arithmetic_type(formula->result_type()) : accumulator())
      .code(formatted("using Inputs = List<{}>;", joined(inputs)))
      .code(formula ? formula->function("apply")
                    : "template <class V> ACCY_FN V apply(V x) { return x; }")
      .type("Out", types.back())
      .constant("kOut", out())
      .constant("kTiles", tiles)
      .pointers("data", starts);
  return builder;
}

}  // namespace accy::copying
