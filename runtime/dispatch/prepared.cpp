#include "runtime/dispatch/prepared.hpp"

#include "runtime/tuning/online.hpp"
#include "support/float_mode.hpp"
#include "support/stack.hpp"

namespace accy::detail {

std::shared_ptr<const Prepared> Prepared::make(std::shared_ptr<Dispatcher> dispatcher, OpView op,
                                               std::span<const Tensor> tensors,
                                               const RunOptions& options) {
  const DefaultFloatMode mode;
  const auto plan = [&] {
    Context& context = dispatcher->context();
    const Target target(dispatcher->backend_of(tensors), options.stream);
    Signature signature = Signature::of_tensors(context.family(op.name), op, tensors, target.info);
    signature.exact_sizes = true;
    signature.check_addresses(tensors, Signature::Nulls::accepted);
    Dispatcher::Loaded loaded = dispatcher->plan_and_load(
        std::move(signature), target,
        {.pinned = options.kernel, .deterministic = options.deterministic});
    freeze_scalars(loaded.call.program, *loaded.call.signature->family, op);
    // For later plans: this one has promised its explanation and its workspace.
    if (loaded.awaits_tuning) tune_in_background(context, loaded.call, target);
    return std::shared_ptr<const Prepared>(
        new Prepared(std::move(dispatcher), loaded.call, target, tensors));
  };
  return naming_errors(op.name, [&] { return with_stack_room(kCallStackBytes, plan); });
}

Prepared::Prepared(std::shared_ptr<Dispatcher> dispatcher, const PlannedCall& call,
                   const Target& target, std::span<const Tensor> tensors)
    : dispatcher_(std::move(dispatcher)),
      executable_(call, target),
      op_(call.signature->op.view()),
      explanation_(explain(call, target.info)),
      pattern_(*call.signature, tensors, TensorPattern::Alignment::at_least,
               target.info.useful_alignment),
      deterministic_(call.policy.deterministic || call.is_pinned()) {}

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
  PolicyView policy{.pinned = options.kernel,
                    .deterministic = options.deterministic || deterministic_};
  // Keep the prepared kernel wherever it still fits, so that explain() stays true.
  if (options.kernel.empty() && (deterministic_ || !options.deterministic)) {
    policy.preferred = explanation_.choice.kernel;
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
