#include "runtime/dispatch/prepared.hpp"

#include "support/float_mode.hpp"

namespace accy::detail {

std::shared_ptr<const Prepared> Prepared::make(std::shared_ptr<Dispatcher> dispatcher, OpView op,
                                               std::span<const Tensor> tensors,
                                               const RunOptions& options) {
  const DefaultFloatMode mode;
  return naming_errors(op.name, [&] {
    Planner& planner = dispatcher->planner();
    const Target target(dispatcher->backend_of(tensors), options.stream);
    Signature signature = Signature::of_tensors(planner.family(op.name), op, tensors, target.info);
    signature.exact_sizes = true;
    signature.check_addresses(tensors, Signature::Nulls::accepted);
    const Policy policy{.kernel = options.kernel, .deterministic = options.deterministic};
    Planned planned = planner.plan(signature, target, policy, Goal::load);
    Executable executable(signature, planned.program, target, planner.library());
    ++planner.counters().planned;
    return std::shared_ptr<const Prepared>(
        new Prepared(std::move(dispatcher), std::move(executable), std::move(planned.explanation),
                     tensors, options.deterministic));
  });
}

Prepared::Prepared(std::shared_ptr<Dispatcher> dispatcher, Executable executable,
                   Explanation explanation, std::span<const Tensor> tensors, bool deterministic)
    : dispatcher_(std::move(dispatcher)),
      executable_(std::move(executable)),
      explanation_(std::move(explanation)),
      device_(tensors[0].device()),
      deterministic_(deterministic || dispatcher_->planner().settings().deterministic ||
                     explanation_.choice.selected_by == SelectedBy::pin) {
  const Signature& signature = executable_.signature();
  for (int second = 0; second < static_cast<int>(tensors.size()); ++second) {
    reaches_.push_back(signature.operands[second].reach());
    if (!signature.roles[second].is_output() || reaches_[second].bytes() == 0) continue;
    for (int first = 0; first < second; ++first) {
      if (signature.roles[first].access == Role::Access::unused || reaches_[first].bytes() == 0) {
        continue;
      }
      pairs_.push_back(
          {first, second,
           overlap_class(Footprint::of(tensors[first]), Footprint::of(tensors[second]))});
    }
  }
}

void Prepared::check_layouts(std::span<const Tensor> tensors) const {
  const std::vector<Operand>& operands = executable_.signature().operands;
  if (tensors.size() != operands.size()) {
    refuse("the plan was prepared for {} tensors, not {}", operands.size(), tensors.size());
  }
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    const Tensor& tensor = tensors[i];
    const Operand& operand = operands[i];
    if (tensor.dtype() != operand.dtype || tensor.shape() != operand.shape ||
        tensor.strides() != operand.strides || tensor.device() != device_) {
      refuse("{} is {} on {}, but the plan was prepared for {} on {}", operand.name,
             Layout::of(tensor), tensor.device(), static_cast<const Layout&>(operand), device_);
    }
  }
}

bool Prepared::placed_as_prepared(std::span<const Tensor> tensors) const {
  const std::vector<Operand>& operands = executable_.signature().operands;
  const auto address = [&](std::size_t i) {
    return reinterpret_cast<std::uintptr_t>(tensors[i].data());
  };
  const auto footprint = [&](int i) {
    return Footprint{address(i), address(i) + reaches_[i].begin, address(i) + reaches_[i].end};
  };
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    if ((address(i) & (operands[i].alignment - 1)) != 0) return false;
  }
  for (const Pair& pair : pairs_) {
    if (overlap_class(footprint(pair.first), footprint(pair.second)) != pair.overlap) return false;
  }
  return true;
}

void Prepared::run_replanned(std::span<const Tensor> tensors, const RunOptions& options) const {
  Policy policy{.kernel = options.kernel, .deterministic = options.deterministic || deterministic_};
  // Keep the prepared kernel wherever it still fits, so that explain() stays true.
  if (options.kernel.empty() && (deterministic_ || !options.deterministic)) {
    policy.kernel = explanation_.choice.kernel;
    policy.kernel_is_wish = true;
  }
  const OpView op = executable_.signature().op.view();
  dispatcher_->with_plan(op, tensors, policy, options.stream, [&](const Executable& executable) {
    // workspace_bytes() was promised to suffice, so the pool makes up for what a copy adds.
    const Workspace& given = options.workspace;
    const bool outgrown = given.data != nullptr && given.bytes >= executable_.workspace_bytes() &&
                          given.bytes < executable.workspace_bytes();
    executable.run(op, tensors, options.stream, outgrown ? Workspace{} : given);
  });
}

void Prepared::run(std::span<const Tensor> tensors, const RunOptions& options) const {
  const DefaultFloatMode mode;
  const OpView op = executable_.signature().op.view();
  naming_errors(op.name, [&] {
    check_layouts(tensors);
    const bool same_choice = options.kernel.empty() ? deterministic_ || !options.deterministic
                                                    : options.kernel == explanation_.choice.kernel;
    if (same_choice && placed_as_prepared(tensors)) [[likely]] {
      return executable_.run(op, tensors, options.stream, options.workspace);
    }
    run_replanned(tensors, options);
  });
}

}  // namespace accy::detail
