#include "accy/outputs.hpp"

#include "runtime/call/signature.hpp"
#include "support/float_mode.hpp"
#include "support/stack.hpp"

namespace accy {

std::vector<Tensor> detail::outputs_of(OpView op, Tensors inputs, std::optional<DType> dtype) {
  return naming_errors(op.name, [&] {
    if (inputs.empty() || inputs.size() >= kMaxTensors) {
      refuse("a call takes from 1 to {} inputs, not {}", kMaxTensors - 1, inputs.size());
    }
    std::vector<Layout> layouts;
    layouts.reserve(inputs.size());
    for (const Tensor& input : inputs) layouts.push_back(Layout::of(input));
    const DefaultFloatMode mode;  // an expression's literals are read once, for all later calls
    layouts = with_stack_room(kCallStackBytes, [&] {
      return infer_outputs(find_family(builtin_families(), op.name), op, layouts, dtype);
    });
    std::vector<Tensor> outputs;
    outputs.reserve(layouts.size());
    for (const Layout& layout : layouts) {
      outputs.emplace_back(nullptr, true, layout.dtype, layout.shape, &layout.strides,
                           inputs[0].device());
    }
    return outputs;
  });
}

DType result_type(Tensors tensors) {
  if (tensors.empty()) refuse("accy result_type: there are no tensors");
  DType common = DType::boolean;
  // Floats first: f16 holds an i8 and a u8, but not the i16 that those two make.
  for (const bool floating : {true, false}) {
    for (const Tensor& tensor : tensors) {
      if (is_floating(part_type(tensor.dtype())) == floating)
        common = promoted_type(common, tensor.dtype());
    }
  }
  return common;
}

}  // namespace accy
