#include "runtime/dispatch/dispatcher.hpp"

#include <atomic>

#include "support/float_mode.hpp"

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

void Dispatcher::run(OpView op, std::span<const Tensor> tensors, const RunOptions& options) {
  // Scalars, literals and predictions are worked out on the host, whatever the device.
  const DefaultFloatMode mode;
  naming_errors(op.name, [&] {
    const Policy policy{.kernel = options.kernel, .deterministic = options.deterministic};
    with_plan(op, tensors, policy, options.stream, [&](const Executable& executable) {
      executable.run(op, tensors, options.stream, options.workspace);
    });
  });
}

std::shared_ptr<const CachedPlan> Dispatcher::find_or_plan(const PlanKey& key, OpView op,
                                                           std::span<const Tensor> tensors,
                                                           const Policy& policy, void* stream) {
  std::shared_ptr<const CachedPlan> plan = plans_.find(key);
  if (!plan) {
    // Copied first: a log sink that calls accy would build another key in the same place.
    PlanKey own_key = key.compact();
    const Target target(backend_of(tensors), stream);
    const Signature signature =
        Signature::of_tensors(planner_.family(op.name), op, tensors, target.info);
    signature.check_addresses(tensors, Signature::Nulls::refused);
    const Planned planned = planner_.plan(signature, target, policy, Goal::load);
    const Choice& choice = planned.explanation.choice;
    planner_.settings().log.debug("{} runs {}, selected by {}", planned.explanation.call,
                                  choice.kernel, to_string(choice.selected_by));
    plan = std::make_shared<const CachedPlan>(CachedPlan{
        std::move(own_key), Executable(signature, planned.program, target, planner_.library())});
    ++planner_.counters().planned;
    if (planned.provisional) return plan;
    plans_.insert(plan);
  }
  ThreadPlans::mine().remember(plan);
  return plan;
}

}  // namespace accy::detail
