#include "runtime/dispatch/dispatcher.hpp"

#include <atomic>

#include "support/float_mode.hpp"
#include "support/stack.hpp"

namespace accy::detail {
namespace {

std::atomic<std::uint64_t> next_dispatcher_id{1};

}  // namespace

Dispatcher::Dispatcher(const Config& config, Platform platform)
    : id_(next_dispatcher_id++), planner_(config, std::move(platform)) {}

Dispatcher::~Dispatcher() { ThreadPlans::forget(id_); }

const std::shared_ptr<Backend>& Dispatcher::backend_of(std::span<const Tensor> tensors) {
  if (tensors.empty() || tensors.size() > kMaxTensors) {
    refuse("a call takes from 1 to {} tensors, not {}", kMaxTensors, tensors.size());
  }
  for (std::size_t i = 1; i < tensors.size(); ++i) {
    if (tensors[i].device() != tensors[0].device()) {
      refuse("all tensors must be on one device, but tensor 0 is on {} and tensor {} is on {}",
             tensors[0].device(), i, tensors[i].device());
    }
  }
  return planner_.backend(tensors[0].device());
}

void Dispatcher::run(const OpView& op, std::span<const Tensor> tensors, const RunOptions& options) {
  naming_errors(op.name, [&] {
    // Copying a whole view that the caller has just written in halves would stall the processor.
    Policy policy{.deterministic = options.deterministic};
    if (!options.kernel.empty()) policy.kernel = options.kernel;
    with_plan(op, tensors, policy, options, [&](const Executable& executable) {
      executable.run_checked(op, tensors, options.stream, options.workspace);
    });
  });
}

Dispatcher::NewPlan Dispatcher::make_plan(const Invocation& call, void* stream) {
  // Literals and predictions are worked out on the host, whatever the device.
  const DefaultFloatMode mode;
  const Target target(backend_of(call.tensors), stream);
  const Signature signature =
      Signature::of_tensors(planner_.family(call.op.name), call.op, call.tensors, target.info);
  signature.check_addresses(call.tensors, Signature::Nulls::refused);
  // Made first: a log sink may change this thread's pins.
  PlanKey key(call, signature, target.info.useful_alignment);
  const Planned planned = planner_.plan(signature, target, call.policy, Goal::load);
  const Choice& choice = planned.explanation.choice;
  planner_.settings().log.debug("{} runs {}, selected by {}", planned.explanation.call,
                                choice.kernel, to_string(choice.selected_by));
  Executable executable(signature, planned.program, target, planned.kernels);
  // The caller may have sized its workspace before that tuning.
  if (planned.follows_tuning) executable.excuse_small_workspaces();
  auto plan = std::make_shared<const CachedPlan>(std::move(key), std::move(executable));
  ++planner_.counters().planned;
  if (planned.provisional) return {plan, false};
  plans_.insert(plan);
  if (planned.missed) {
    planner_.tune_in_background(signature, target, call.policy,
                                [waiting = std::weak_ptr(plan)](Executable tuned) {
                                  if (const auto old = waiting.lock())
                                    old->swap_in(std::move(tuned));
                                });
  }
  return {plan, true};
}

std::shared_ptr<const CachedPlan> Dispatcher::find_or_plan(const Invocation& call, void* stream) {
  std::shared_ptr<const CachedPlan> plan = plans_.find(call);
  if (!plan) {
    NewPlan made = with_stack_room(kCallStackBytes, [&] { return make_plan(call, stream); });
    if (!made.is_kept) return made.plan;
    plan = std::move(made.plan);
  }
  ThreadPlans::mine().remember(plan);
  return plan;
}

}  // namespace accy::detail
