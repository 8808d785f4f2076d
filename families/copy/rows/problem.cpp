#include "families/copy/rows/problem.hpp"

#include <cstdlib>
#include <numeric>

namespace accy::copying::rows {
namespace {

std::string name_of(const Passes::Variable& variable) {
  constexpr std::string_view kKinds[] = {"Input", "Total", "Kept"};
  return formatted("{}{}", kKinds[int(variable.kind)], variable.number);
}

// Defines the struct NAMEFormula, and the function behind it.
void define_formula(KernelBuilder& kernel, const std::string& name,
                    const Passes::Formula& formula) {
  std::vector<std::string> types{
      std::string(type_info(formula.expression.result_type()).kernel_name)};
  for (const Passes::Variable& variable : formula.variables) types.push_back(name_of(variable));
  kernel.code(formula.expression.function("compute" + name))
      .code(formatted("struct {0}Formula : Formula<{1}> {{\n  template <class V, class... X>\n"
                      "  ACCY_FN static V of(X... x) {{ return compute{0}<V>(x...); }}\n}};",
                      name, joined(types)));
}

}  // namespace

Shape::Shape(const Request& request, const expression::Scope& scope, Expression whole)
    : device(request.device),
      formula(std::move(whole)),
      in_place(request.operands.back().in_place()),
      uniform(request.operands.back().shape != *scope.shape),
      length((*scope.shape)[*scope.axis]) {
  const Dims& shape = *scope.shape;
  const int axis = *scope.axis;
  std::vector<Dims> strides;
  const auto add = [&](const Layout& layout, const Argument& start, Index alignment) {
    const Dims own = *broadcast_strides(layout, shape);
    for (const Index stride : strides.emplace_back(without_axis(own, axis))) {
      alignment = std::gcd(alignment, stride);
    }
    types.push_back(layout.dtype);
    starts.push_back(start);
    steps.push_back(layout.size() == 0 ? 1 : own[axis]);
    alignments.push_back(std::max<Index>(alignment, 1));
  };
  const auto add_operand = [&](int number) {
    const Operand& operand = request.operands[number];
    const bool aligned = operand.alignment >= bytes_of(operand.dtype);
    add(operand, BufferRef::of_operand(number),
        aligned ? operand.alignment / bytes_of(operand.dtype) : 1);
  };
  const int inputs = int(request.operands.size()) - 1;
  for (int input = 0; input < inputs; ++input) add_operand(input);
  for (const expression::Position& position : formula.positions()) {
    add(position.layout(shape), Index{0}, 1);
  }
  add_operand(inputs);

  // The rows go in the order of out's memory, or where out is small, in that of a whole input.
  int guide = out();
  for (int input = inputs - 1; uniform && input >= 0; --input) {
    if (request.operands[input].shape == shape) guide = input;
  }
  strides.push_back(Dims(strides[guide]));
  walk = fold(without_axis(shape, axis), strides);
  walk.strides.pop_back();
}

double Shape::traffic(int tensor, const Dims& lane_steps, Index line) const {
  if (is_position(tensor)) return 0;
  const Index element = bytes_of(types[tensor]);
  auto bytes = double(std::clamp(std::abs(lane_steps[tensor]) * element, element, line));
  if (steps[tensor] != 0) bytes *= double(length);
  for (int axis = 0; axis < walk.rank(); ++axis) {
    if (walk.strides[tensor][axis] != 0) bytes *= double(walk.sizes[axis]);
  }
  return bytes;
}

ProblemKey Shape::key() const {
  std::string layouts;
  const Dims across = neighbour_steps();
  for (int t = 0; t <= out(); ++t) {
    const std::string step = std::abs(steps[t]) <= 1 ? std::to_string(steps[t])
                             : across[t] == 1        ? "across"
                                                     : "strided";
    const bool aligned = device.is_cuda() && alignments[t] * bytes_of(types[t]) >= 16;
    layouts += formatted("{}={}@{}{} ", t == out() ? "out" : input_name(t), types[t], step,
                         aligned ? ",aligned" : "");
  }
  return {.operation = formatted("rows {}expression={}", layouts, formula.canonical()),
          .dtype = types[0],
          .extents = {rows() / neighbours(), neighbours(), length},
          .weights = {1, 1, 1}};
}

Schedule::Schedule(const Shape& shape, const std::function<Reading(int)>& read,
                   const std::function<double(Reading)>& cost, bool keep) {
  std::vector<Passes::Input> inputs;
  for (int input = 0; input < shape.out(); ++input) {
    readings.push_back(read(input));
    inputs.push_back({shape.steps[input] != 0, shape.is_position(input) ? 1 : cost(read(input))});
  }
  passes = Passes::of(shape.formula, inputs, keep);
}

std::vector<int> Schedule::inputs_of(int pass) const {
  std::vector<int> inputs;
  for (const Passes::Variable& variable : passes->reads[pass]) {
    if (variable.kind == Passes::Variable::Kind::input) inputs.push_back(variable.number);
  }
  return inputs;
}

std::string input_list(std::span<const int> inputs) {
  std::vector<std::string> names;
  for (const int input : inputs) names.push_back(name_of({Passes::Variable::Kind::input, input}));
  return formatted("List<{}>", joined(names));
}

KernelBuilder Schedule::kernel(const Shape& shape, std::string_view file) const {
  using enum Passes::Variable::Kind;
  KernelBuilder builder(shape.device, file);
  builder.include("copy/kernels/passes.hpp");
  std::vector<int> all_inputs(shape.out());
  std::iota(all_inputs.begin(), all_inputs.end(), 0);
  for (const int number : all_inputs) {
    builder.code(formatted("using Input{0} = Input<{0}, {1}, Math<{1}>, Reading({2}), 0, {3}>;",
                           number, type_info(shape.types[number]).kernel_name,
                           int(readings[number]), shape.is_position(number)));
  }

  // Pass by pass, so that a formula follows its variables.
  std::vector<std::string> all_totals;
  std::vector<std::string> all_kept;
  std::vector<std::string> all_passes;
  for (int pass = 0; pass < passes->count(); ++pass) {
    std::vector<std::string> made;
    for (int number = 0; number < std::ssize(passes->totals); ++number) {
      const auto& [how, term] = passes->totals[number];
      if (term.pass != pass) continue;
      const std::string& name =
          all_totals.emplace_back(made.emplace_back(name_of({total, number})));
      define_formula(builder, name, term);
      builder.code(
          formatted("using {0} = Total<{1}, Reduction({2}), {0}Formula>;", name, number, int(how)));
    }
    std::vector<std::string> left;
    for (int number = 0; number < std::ssize(passes->kept); ++number) {
      if (passes->kept[number].pass != pass) continue;
      const std::string& name = all_kept.emplace_back(left.emplace_back(name_of({kept, number})));
      define_formula(builder, name, passes->kept[number]);
      builder.code(formatted("using {0} = Kept<{1}, {0}Formula>;", name, number));
    }
    all_passes.push_back(formatted("Pass<{}, {}, List<{}>, List<{}>>", pass,
                                   input_list(inputs_of(pass)), joined(made), joined(left)));
  }
  define_formula(builder, "Result", passes->result);
  builder.code(formatted("using Result = ResultFormula;\nusing LastPass = {};", all_passes.back()));
  all_passes.pop_back();
  builder
      .code(formatted("using Passes = List<{}>;\nusing Inputs = {};\nusing Totals = List<{}>;\n"
                      "using Kepts = List<{}>;",
                      joined(all_passes), input_list(all_inputs), joined(all_totals),
                      joined(all_kept)))
      .type("Out", shape.types.back())
      .constant("kOut", shape.out())
      .flag("kUniform", shape.uniform)
      .pointers("data", shape.starts);
  return builder;
}

}  // namespace accy::copying::rows
