// Map: an expression of several inputs, element by element. Its algorithms are Copy's.
#include "accy/ops/map.hpp"
#include "families/common/sampling.hpp"
#include "families/common/types.hpp"
#include "families/copy/problem.hpp"

namespace accy {
namespace mapping {
namespace {

std::string input_name(std::size_t input) { return formatted("e{}", input); }

// Of layouts, operands or tensors' layouts: the inputs, and then out.
template <class Layouts>
Expression parse_formula(OpView op, const Layouts& tensors) {
  const Layout& out = tensors.back();
  expression::Scope scope{{}, {}, out.dtype, accumulator_type(out.dtype, out.dtype), out.shape};
  for (std::size_t input = 0; input + 1 < tensors.size(); ++input) {
    scope.names.push_back(input_name(input));
    scope.inputs.push_back(tensors[input].dtype);
    scope.key_type = accumulator_type(tensors[input].dtype, scope.key_type);
  }
  return {"expression", decode<Map>(op).expression, scope};
}

// A launch holds a stride for each tensor and axis. Dense copies of the tensors have one axis.
void stage_if_too_many_strides(Request& request, const Expression& formula) {
  const Operand& out = request.operands.back();
  const int rank = copying::Shape(request, formula).walk.rank();
  const auto words = static_cast<std::size_t>(padded_rank(rank, request.device.is_cuda()) + 3) *
                     (request.operands.size() + formula.positions().size() + 3);
  if (words + 16 <= kMaxArgumentWords) return;
  const Dims shape = out.shape;
  for (int t = 0; t < std::ssize(request.operands); ++t) {
    request.stage(t, Layout::row_major(request.operands[t].dtype, shape));
  }
}

class MapFamily final : public Family {
 public:
  MapFamily() { info_.grid = "f32:MxN f32:N --expression e0+e1 --grid M=1..4096,N=16..4096"; }

  const Info& info() const override { return info_; }

  std::vector<Role> roles(OpView /*op*/, std::size_t tensors) const override {
    if (tensors == 0) refuse("takes the tensors e0, e1, ..., out, and has none");
    std::vector<Role> roles(tensors);
    for (std::size_t input = 0; input < tensors; ++input) roles[input].name = input_name(input);
    roles.back() = {.name = "out", .access = Role::Access::write, .in_place_of = Role::kAnyInput};
    return roles;
  }

  void check(OpView op, std::span<const Layout> tensors) const override {
    for (std::size_t input = 0; input + 1 < tensors.size(); ++input) {
      if (broadcast_strides(tensors[input], tensors.back().shape)) continue;
      refuse("e{0} does not broadcast to out's shape: e{0} is {1}, out is {2}", input,
             tensors[input], tensors.back());
    }
    parse_formula(op, tensors);
  }

  Problem analyze(Request& request) const override {
    const Expression formula = parse_formula(request.op, request.operands);
    stage_if_too_many_strides(request, formula);
    return copying::analyze_elementwise(request, formula);
  }

  std::vector<Layout> outputs(OpView op, std::span<const Layout> inputs,
                              std::optional<DType> dtype) const override {
    if (inputs.empty()) refuse("takes at least 1 input, e0");
    DType common = expression::floating_casts(decode<Map>(op).expression);
    Dims shape;
    for (std::size_t input = 0; input < inputs.size(); ++input) {
      const std::optional<Dims> both = broadcast_shapes(shape, inputs[input].shape);
      if (!both) {
        refuse("e{} is {}, which does not broadcast with the shape {} of the inputs before it",
               input, inputs[input], shape);
      }
      shape = *both;
      common = promoted_type(common, inputs[input].dtype);
    }
    return {Layout::row_major(dtype.value_or(common), shape)};
  }

  Sample sample(const DeviceInfo& device, Random& random) const override {
    const DType output = random_type(random);
    std::vector<DType> inputs(random.pick({0, 1, 1, 1, 2, 2, 2, 3, 3}), output);
    for (DType& input : inputs) input = random.chance(0.6) ? output : random_type(random);
    const bool floating = is_floating(output);
    const std::string_view by_inputs[] = {
        "1", floating ? random.pick({"gelu(e0)", "exp(-abs(e0))", "e0 * e0"}) : "e0 > 1 ? e0 : -e0",
        floating ? random.pick({"e0 - e1", "e0 / sqrt(1 + abs(e1))"}) : "max(e0, e1) - e1 * e0",
        random.pick({"e0 * e1 + e2", "e0 > 0 ? e1 : e2"})};
    std::vector<Layout> layouts =
        copying::sample_layouts(inputs, output, device.is_cuda() ? 8'000 : 30'000, random);
    std::string text(by_inputs[inputs.size()]);
    if (layouts.back().rank() > 0 && random.chance(0.2)) {
      text = formatted("y = {}; index({}) % 3 == 0 ? y : -y", text,
                       random.between(0, layouts.back().rank() - 1));
    }
    return {Map{text}, std::move(layouts)};
  }

  // Small values, at which the functions neither overflow nor magnify rounding.
  void fill(OpView /*op*/, std::span<const Tensor> tensors, Random& random) const override {
    for (const Tensor& input : tensors.first(tensors.size() - 1)) {
      generate(input, [&]() -> Scalar {
        if (input.dtype() == DType::boolean) return random.chance(0.5);
        if (is_floating(input.dtype())) return 8 * random.unit() - 4;
        return random.between(is_signed_integer(input.dtype()) ? -9 : 0, 9);
      });
    }
  }

  double tolerance(OpView op, std::span<const Layout> tensors) const override {
    if (!parse_formula(op, tensors).approximate()) return 0;
    const DType output = tensors.back().dtype;
    if (!is_floating(output)) return 1;
    return size_of(output) == 2 ? 0x1p-7 : output == DType::f64 ? 1e-11 : 1e-4;
  }

  void reference(OpView op, std::span<const Tensor> tensors) const override {
    const Tensor& out = tensors.back();
    std::vector<Layout> layouts;
    std::vector<Tensor> inputs;
    for (const Tensor& tensor : tensors) {
      layouts.push_back(Layout::of(tensor));
      inputs.push_back(broadcast_to(tensor, out.shape()));
    }
    const Expression formula = parse_formula(op, layouts);
    std::vector<Scalar> values(tensors.size() - 1);
    for_each_index(out.shape(), [&](const Dims& index) {
      for (std::size_t i = 0; i < values.size(); ++i) {
        values[i] = load(element_at(inputs[i], index), inputs[i].dtype());
      }
      store(element_at(out, index), out.dtype(), formula.evaluate(values, index));
    });
  }

 private:
  Info info_ = describe_family<Map>("An expression of e0, e1, ..., element by element");
};

}  // namespace
}  // namespace mapping

const Family* make_map_family() { return new mapping::MapFamily; }

}  // namespace accy
