#include "runtime/dispatch/prepared.hpp"

#include "support/float_mode.hpp"
#include "support/stack.hpp"

namespace accy::detail {

std::shared_ptr<const Prepared> Prepared::make(std::shared_ptr<Dispatcher> dispatcher, OpView op,
                                               std::span<const Tensor> tensors,
                                               const RunOptions& options) {
  const DefaultFloatMode mode;
  const auto plan = [&] {
    Planner& planner = dispatcher->planner();
    const Target target(dispatcher->backend_of(tensors), options.stream);
    Signature signature = Signature::of_tensors(planner.family(op.name), op, tensors, target.info);
    signature.exact_sizes = true;
    signature.check_addresses(tensors, Signature::Nulls::accepted);
    const Policy policy{.kernel = options.kernel, .deterministic = options.deterministic};
    Planned planned = planner.plan(signature, target, policy, Goal::load);
    freeze_scalars(planned.program, *signature.family, op);
    Executable executable(signature, planned.program, target, planned.kernels);
    TensorPattern pattern(signature, tensors, TensorPattern::Alignment::at_least,
                          target.info.useful_alignment);
    ++planner.counters().planned;
    // For later plans: this one has promised its explanation and its workspace.
    if (planned.missed && !planned.provisional)
      planner.tune_in_background(signature, target, policy);
    return std::shared_ptr<const Prepared>(
        new Prepared(std::move(dispatcher), std::move(executable), std::move(planned.explanation),
                     std::move(pattern), options.deterministic));
  };
  return naming_errors(op.name, [&] { return with_stack_room(kCallStackBytes, plan); });
}

Prepared::Prepared(std::shared_ptr<Dispatcher> dispatcher, Executable executable,
                   Explanation explanation, TensorPattern pattern, bool deterministic)
    : dispatcher_(std::move(dispatcher)),
      executable_(std::move(executable)),
      op_(executable_.signature().op.view()),
      explanation_(std::move(explanation)),
      pattern_(std::move(pattern)),
      deterministic_(deterministic || dispatcher_->planner().settings().deterministic ||
                     explanation_.choice.selected_by == SelectedBy::pin) {}

void Prepared::check_layouts(std::span<const Tensor> tensors) const {
  const std::vector<Operand>& operands = executable_.signature().operands;
  if (tensors.size() != operands.size()) {
    refuse("the plan was prepared for {} tensors, not {}", operands.size(), tensors.size());
  }
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    const Tensor& tensor = tensors[i];
    const Operand& operand = operands[i];
    if (tensor.dtype() != operand.dtype || tensor.shape() != operand.shape ||
        tensor.strides() != operand.strides || tensor.device() != pattern_.device()) {
      refuse("{} is {} on {}, but the plan was prepared for {} on {}", operand.name,
             Layout::of(tensor), tensor.device(), static_cast<const Layout&>(operand),
             pattern_.device());
    }
  }
}

[[gnu::noinline]] void Prepared::run_replanned(std::span<const Tensor> tensors,
                                               const RunOptions& options) const {
  check_layouts(tensors);
  Policy policy{.kernel = options.kernel, .deterministic = options.deterministic || deterministic_};
  // Keep the prepared kernel wherever it still fits, so that explain() stays true.
  if (options.kernel.empty() && (deterministic_ || !options.deterministic)) {
    policy.kernel = explanation_.choice.kernel;
    policy.kernel_is_wish = true;
  }
  dispatcher_->with_plan(op_, tensors, policy, options, [&](const Executable& executable) {
    // workspace_bytes() was promised to suffice, so the pool makes up for what a copy adds.
    const Workspace& given = options.workspace;
    const bool outgrown = given.data != nullptr && given.bytes >= executable_.workspace_bytes() &&
                          given.bytes < executable.workspace_bytes();
    executable.run_checked(op_, tensors, options.stream, outgrown ? Workspace{} : given);
  });
}

void Prepared::run(std::span<const Tensor> tensors, const RunOptions& options) const {
  naming_errors(op_.name, [&] {
    const bool same_choice = options.kernel.empty() ? deterministic_ || !options.deterministic
                                                    : options.kernel == explanation_.choice.kernel;
    if (same_choice && pattern_.matches(tensors)) [[likely]] {
      return executable_.run_checked(op_, tensors, options.stream, options.workspace);
    }
    run_replanned(tensors, options);
  });
}

}  // namespace accy::detail
