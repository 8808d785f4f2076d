#include "accy/data_errors.hpp"

#include "accy/outputs.hpp"
#include "jit/backend.hpp"
#include "runtime/call/signature.hpp"

namespace accy {

void detail::check_data(OpView op, Tensors inputs) {
  if (outputs_of(op, inputs, std::nullopt).front().size() == 0) return;
  naming_errors(op.name, [&] {
    std::vector<Layout> layouts;
    layouts.reserve(inputs.size());
    for (const Tensor& input : inputs) layouts.push_back(Layout::of(input));
    const Family& family = find_family(builtin_families(), op.name);
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      if (inputs[i].device() == cpu()) family.check_data(op, layouts, i, inputs[i]);
    }
  });
}

void detail::report_data_errors() {
  try {
    report_refusal_to_thread();
  } catch (const DataError& error) {
    refuse_data("accy: {}", error.what());
  }
}

}  // namespace accy
