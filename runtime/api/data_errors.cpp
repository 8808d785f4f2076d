#include "accy/data_errors.hpp"

#include "jit/backend.hpp"
#include "runtime/call/signature.hpp"
#include "support/float_mode.hpp"
#include "support/stack.hpp"

namespace accy {

void detail::check_data(OpView op, Tensors tensors) {
  naming_errors(op.name, [&] {
    const DefaultFloatMode mode;  // an expression's literals are read once, for all later calls
    with_stack_room(kCallStackBytes, [&] {
      const Family& family = find_family(builtin_families(), op.name);
      const Signature signature = Signature::of_tensors(family, op, tensors, DeviceInfo{});
      if (signature.writes_nothing()) return;
      for (std::size_t i = 0; i < tensors.size(); ++i) {
        if (!signature.roles[i].constrained || tensors[i].device() != cpu()) continue;
        family.check_data(op, signature.layouts(), i, tensors[i]);
      }
    });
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
